description: Average pooling in ceil mode, with the padding left out.
profiles: nightly
vary:
  H: [4, 5, 6]
  K: [4, 2, 3]
  S: [2, 3]
  P: [0, 1]
sweep: all
inputs:
  x: {shape: [2, 3, H, 5]}
graph:
  - {op: avg_pool, kernel: K, stride: S, padding: P, ceil_mode: true, count_padding: false}
frameworks: [mxnet, paddle]
precisions: [fp32, fp16]
examples: 0
