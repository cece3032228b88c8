description: Transposed convolution with groups and dilation.
profiles: nightly
vary:
  G: [1, 2, 4]
  D: [2, 1]
sweep: all
inputs:
  x: {shape: [2, 4, 5, 6]}
graph:
  - {op: conv2d_transpose, filters: 4, kernel: 3, groups: G, dilation: D, bias: true}
precisions: [fp32, fp16]
examples: 0
