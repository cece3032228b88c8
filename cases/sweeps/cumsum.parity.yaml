description: Running sums along each axis.
profiles: nightly
vary:
  N: [3, 1]
  AXIS: [-1, 1, 0]
sweep: all
inputs:
  x: {shape: [N, 4, 5]}
graph:
  - {op: cumsum, axis: AXIS}
precisions: [fp32, fp16]
examples: 0
