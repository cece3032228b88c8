description: Mish of values far below zero.
profiles: nightly
inputs:
  x: {shape: [4, 64], values: large, scale: 0.1}
graph:
  - {op: mish}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
