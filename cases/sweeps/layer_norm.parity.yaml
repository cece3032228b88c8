description: Layer norm on two and three axes, by epsilon.
profiles: nightly
vary:
  N: [2, 1]
  EPSILON: [1e-5, 1e-3, 0.1]
sweep: all
inputs:
  x: {shape: [N, 5, 24], scale: 0.1}
  rows: {shape: [N, 24]}
graph:
  - {op: layer_norm, epsilon: EPSILON, name: tokens}
  - {op: layer_norm, epsilon: EPSILON, inputs: [rows], name: row}
outputs: [tokens, row]
precisions: [fp32, fp16]
examples: 0
