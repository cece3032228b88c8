description: Repeating along one and two axes.
profiles: nightly
vary:
  N: [2, 1]
  R: [[1, 2, 1], [2, 1, 3], [1, 1, 1]]
sweep: all
inputs:
  x: {shape: [N, 3, 4]}
graph:
  - {op: tile, repeats: R}
precisions: [fp32, fp16]
examples: 0
