description: PReLU on an image that is as wide as it has channels.
profiles: nightly
inputs:
  x: {shape: [1, 3, 2, 3]}
graph:
  - {op: prelu}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
