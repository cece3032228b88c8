description: An input that is copied twice.
profiles: nightly
inputs:
  x: {shape: [2, 3]}
graph:
  - {op: identity}
  - {op: identity}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
