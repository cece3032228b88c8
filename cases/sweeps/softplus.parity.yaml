description: Softplus.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: softplus}
precisions: [fp32, fp16]
examples: 0
