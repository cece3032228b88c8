description: A transposed convolution with output padding.
profiles: nightly
inputs:
  x: {shape: [1, 1, 3, 3]}
graph:
  - {op: conv2d_transpose, filters: 1, kernel: 3, stride: 2, output_padding: 1}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
