description: Local response normalisation by size and strength.
profiles: nightly
vary:
  N: [2, 1]
  SIZE: [3, 5, 4]
  ALPHA: [0.5, 1e-4]
sweep: all
inputs:
  x: {shape: [N, 8, 6, 5], scale: 2}
graph:
  - {op: lrn, size: SIZE, alpha: ALPHA, beta: 0.6, offset: 2}
precisions: [fp32, fp16]
examples: 0
