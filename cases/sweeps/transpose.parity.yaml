description: Orders of four axes.
profiles: nightly
vary:
  N: [2, 1]
  ORDER: [[0, 2, 3, 1], [3, 2, 1, 0], [1, 0, 2, 3], [0, 1, 2, 3]]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: transpose, order: ORDER}
precisions: [fp32, fp16]
examples: 0
