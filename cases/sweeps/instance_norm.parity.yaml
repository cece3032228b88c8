description: Instance norm by epsilon.
profiles: nightly
vary:
  N: [2, 1]
  EPSILON: [1e-5, 1e-3, 0.1]
sweep: all
inputs:
  x: {shape: [N, 8, 6, 5], scale: 2}
graph:
  - {op: instance_norm, epsilon: EPSILON}
precisions: [fp32, fp16]
examples: 0
