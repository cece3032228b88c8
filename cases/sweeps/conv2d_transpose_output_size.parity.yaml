description: Transposed convolution to each size that the stride allows.
profiles: nightly
vary:
  SIZE: [[11, 9], [12, 10], [11, 10]]
sweep: all
inputs:
  x: {shape: [2, 4, 5, 4]}
graph:
  - {op: conv2d_transpose, filters: 3, kernel: 3, stride: 2, output_size: SIZE, bias: true}
precisions: [fp32, fp16]
examples: 0
