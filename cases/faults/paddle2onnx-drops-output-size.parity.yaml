description: A transposed convolution to the larger of two sizes.
profiles: nightly
inputs:
  x: {shape: [1, 1, 3, 3]}
graph:
  - {op: conv2d_transpose, filters: 1, kernel: 3, stride: 2, output_size: 8}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
