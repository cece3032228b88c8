description: L2 normalisation along each axis, with an epsilon that matters and one that does not.
profiles: nightly
vary:
  N: [2, 1]
  AXIS: [1, -1]
  EPSILON: [1e-12, 0.25]
sweep: all
inputs:
  x: {shape: [N, 8, 6], scale: 0.2}
graph:
  - {op: l2_normalize, axis: AXIS, epsilon: EPSILON}
precisions: [fp32, fp16]
examples: 0
