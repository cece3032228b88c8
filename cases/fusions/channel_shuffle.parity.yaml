description: ShuffleNet's shuffle between two grouped convolutions.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 6, 8]}
graph:
  - {op: conv2d, filters: 32, kernel: 1, groups: 4}
  - {op: reshape, shape: [0, 4, 8, 6, 8]}
  - {op: transpose, order: [0, 2, 1, 3, 4]}
  - {op: reshape, shape: [0, 32, 6, 8]}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, groups: 2}
precisions: [fp32, fp16]
examples: 2
