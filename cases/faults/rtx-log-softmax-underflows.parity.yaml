description: The log softmax of two values that lie far apart.
profiles: nightly
inputs:
  x: {shape: [1, 2], values: large}
graph:
  - {op: log_softmax}
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
