description: A convolution with two biases.
profiles: nightly
inputs:
  x: {shape: [1, 2, 3, 3]}
graph:
  - {op: conv2d, filters: 2, kernel: 1, bias: true}
  - {op: bias_add}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
