description: A grouped transposed convolution with a dynamic batch.
profiles: nightly
vary:
  N: {min: 1, max: 3, example: 1}
inputs:
  x: {shape: [N, 2, 1, 1]}
graph:
  - {op: conv2d_transpose, filters: 2, kernel: 1, stride: 2, groups: 2, output_padding: 1, bias: true}
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
