description: Transposed convolution by kernel, stride and padding.
profiles: nightly
vary:
  K: [3, [4, 2]]
  S: [2, 1]
  P: [0, [1, 0, 0, 1], same]
sweep: all
inputs:
  x: {shape: [2, 4, 7, 6]}
graph:
  - {op: conv2d_transpose, filters: 3, kernel: K, stride: S, padding: P, bias: true}
precisions: [fp32, fp16]
examples: 0
