description: Transposed convolution by output padding, with and without a bias.
profiles: nightly
vary:
  EXTRA: [0, 1, [1, 0]]
  BIAS: [true, false]
sweep: all
inputs:
  x: {shape: [2, 4, 5, 4]}
graph:
  - {op: conv2d_transpose, filters: 3, kernel: 3, stride: 2, padding: 1, output_padding: EXTRA, bias: BIAS}
precisions: [fp32, fp16]
examples: 0
