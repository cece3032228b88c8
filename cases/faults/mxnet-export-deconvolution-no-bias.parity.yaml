description: A transposed convolution without a bias.
profiles: nightly
inputs:
  x: {shape: [1, 1, 3, 3]}
graph:
  - {op: conv2d_transpose, filters: 1, kernel: 2}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
