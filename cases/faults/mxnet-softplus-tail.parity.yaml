description: Mish of very negative values.
profiles: nightly
inputs:
  x: {shape: [4, 64], uniform: [-87, -20]}
graph:
  - {op: mish}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
