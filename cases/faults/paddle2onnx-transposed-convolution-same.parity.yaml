description: A strided transposed convolution with SAME padding.
profiles: nightly
inputs:
  x: {shape: [1, 1, 7, 7]}
graph:
  - {op: conv2d_transpose, filters: 1, kernel: 3, stride: 2, padding: same}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
