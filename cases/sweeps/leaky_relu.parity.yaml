description: Leaky ReLU at each framework's default slope, and at a steep one.
profiles: nightly
vary:
  N: [2, 1]
  ALPHA: [0.2, 0.01, 0.25, 1.5]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: leaky_relu, alpha: ALPHA}
precisions: [fp32, fp16]
examples: 0
