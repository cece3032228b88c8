description: Adaptive max pooling into even and uneven parts.
profiles: nightly
vary:
  SIZE: [3, 1, [2, 4], 4, 5, [6, 7]]
sweep: all
inputs:
  x: {shape: [2, 3, 6, 12]}
graph:
  - {op: adaptive_max_pool, size: SIZE}
frameworks: paddle
precisions: [fp32, fp16]
examples: 0
