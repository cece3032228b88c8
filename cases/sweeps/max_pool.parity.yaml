description: Max pooling by kernel, stride and padding.
profiles: nightly
vary:
  H: [6, 7]
  K: [3, [2, 3]]
  S: [2, 1]
  P: [1, same, [0, 1, 1, 0]]
sweep: all
inputs:
  x: {shape: [2, 3, H, 7]}
graph:
  - {op: max_pool, kernel: K, stride: S, padding: P}
precisions: [fp32, fp16]
examples: 0
