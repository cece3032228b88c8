description: ELU at each framework's default alpha, and at another.
profiles: nightly
vary:
  N: [2, 1]
  ALPHA: [1, 0.25, 1.7]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: elu, alpha: ALPHA}
precisions: [fp32, fp16]
examples: 0
