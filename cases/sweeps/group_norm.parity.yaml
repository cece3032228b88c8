description: Group norm from one group to one for each channel.
profiles: nightly
vary:
  N: [2, 1]
  G: [2, 1, 8]
  EPSILON: [1e-5, 0.1]
sweep: all
inputs:
  x: {shape: [N, 8, 6, 5], scale: 0.1}
graph:
  - {op: group_norm, groups: G, epsilon: EPSILON}
precisions: [fp32, fp16]
examples: 0
