description: A SAME convolution whose stride is above its kernel.
profiles: nightly
inputs:
  x: {shape: [1, 1, 8, 8]}
graph:
  - {op: conv2d, filters: 1, kernel: 1, stride: 4, padding: same}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
