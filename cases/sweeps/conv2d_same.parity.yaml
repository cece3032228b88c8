description: Convolution with SAME padding, by kernel and stride, on open sizes.
profiles: nightly
vary:
  H: [8, 7]
  W: [8, 9]
  K: [3, 1]
  S: [2, 4]
sweep: all
inputs:
  x: {shape: [2, 4, H, W]}
graph:
  - {op: conv2d, filters: 6, kernel: K, stride: S, padding: same}
precisions: [fp32, fp16]
examples: 0
