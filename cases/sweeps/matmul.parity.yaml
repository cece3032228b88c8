description: Matrix products with transposed operands, and with a broadcast one.
profiles: nightly
vary:
  N: [2, 1]
  TA: [false, true]
  TB: [false, true]
sweep: all
inputs:
  a: {shape: [N, 3, 8, 8]}
  b: {shape: [N, 3, 8, 8]}
  shared: {shape: [8, 8]}
graph:
  - {op: matmul, transpose_a: TA, transpose_b: TB, inputs: [a, b], name: batched}
  - {op: matmul, transpose_a: TA, transpose_b: TB, inputs: [a, shared], name: broadcast}
outputs: [batched, broadcast]
precisions: [fp32, fp16]
examples: 0
