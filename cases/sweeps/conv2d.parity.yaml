description: Convolution by kernel, stride and explicit padding.
profiles: nightly
vary:
  H: [8, 9]
  K: [3, [2, 4]]
  S: [1, [3, 2]]
  P: [0, [1, 2], [0, 1, 2, 0]]
sweep: all
inputs:
  x: {shape: [2, 4, H, 7]}
graph:
  - {op: conv2d, filters: 6, kernel: K, stride: S, padding: P, bias: true}
precisions: [fp32, fp16]
examples: 0
