description: A factor and an offset, also those that change nothing.
profiles: nightly
vary:
  N: [2, 1]
  FACTOR: [-2.5, 1]
  OFFSET: [0.75, 0]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: affine, factor: FACTOR, offset: OFFSET}
precisions: [fp32, fp16]
examples: 0
