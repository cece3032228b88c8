description: A dilated transposed convolution with SAME padding.
profiles: nightly
inputs:
  x: {shape: [1, 1, 4, 4]}
graph:
  - {op: conv2d_transpose, filters: 1, kernel: 2, padding: same, dilation: 2}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
