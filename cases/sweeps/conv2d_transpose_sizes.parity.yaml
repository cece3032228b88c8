description: Transposed convolution with a chosen output size, with and without a bias.
profiles: nightly
vary:
  P: [1, 0]
  SIZE: [[11, 9], [12, 10]]
  BIAS: [true, false]
sweep: all
inputs:
  x: {shape: [2, 4, 5, 4]}
graph:
  - {op: conv2d_transpose, filters: 3, kernel: 3, stride: 2, padding: P, output_padding: [1, 0], bias: BIAS, name: padded}
  - {op: conv2d_transpose, filters: 3, kernel: 3, stride: 2, output_size: SIZE, bias: BIAS, inputs: [x], name: sized}
outputs: [padded, sized]
precisions: [fp32, fp16]
examples: 0
