description: Batch norm and bias on images and rows, by epsilon and MXNet's fixed gamma.
vary:
  N: [2, 1]
  EPSILON: [1e-5, 1e-3, 0.1]
  FIX: [false, true]
sweep: all
inputs:
  x: {shape: [N, 8, 6, 5], scale: 2}
  rows: {shape: [N, 8]}
graph:
  - {op: batch_norm, epsilon: EPSILON, fix_gamma: FIX, name: image}
  - {op: batch_norm, epsilon: EPSILON, fix_gamma: FIX, inputs: [rows], name: row}
  - {op: bias_add, inputs: [x], name: biased}
outputs: [image, row, biased]
precisions: [fp32, fp16]
examples: 0
