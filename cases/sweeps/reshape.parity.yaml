description: Reshaping with kept and inferred sizes, and flattening.
profiles: nightly
vary:
  N: [2, 1]
  SHAPE: [[0, -1], [-1, 5], [0, 0, 3, -1], [0, 2, 2, 6, 5]]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: reshape, shape: SHAPE, name: shaped}
  - {op: flatten, inputs: [x], name: flat}
outputs: [shaped, flat]
precisions: [fp32, fp16]
examples: 0
