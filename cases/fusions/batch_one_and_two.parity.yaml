description: An engine whose optimum is batch 1, at batch 1 and 2.
profiles: nightly
vary:
  N: [1, 2]
sweep: all
inputs:
  x: {shape: [N, 32, 8, 8]}
graph:
  - {op: conv2d, filters: 64, kernel: 3, padding: 1, bias: true}
  - {op: relu}
  - {op: reshape, shape: [0, 64, -1]}
  - {op: transpose, order: [0, 2, 1]}
  - {op: dense, units: 64, bias: true}
  - {op: softmax}
precisions: [fp32, fp16]
examples: 2
