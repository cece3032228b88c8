description: Max pooling in ceil mode on a static shape, which builders treat apart.
profiles: nightly
vary:
  K: [3, 2]
  S: [3, 2]
  P: [1, 0]
sweep: all
inputs:
  x: {shape: [1, 2, 6, 5]}
graph:
  - {op: max_pool, kernel: K, stride: S, padding: P, ceil_mode: true}
frameworks: [mxnet, paddle]
precisions: fp32
examples: 0
