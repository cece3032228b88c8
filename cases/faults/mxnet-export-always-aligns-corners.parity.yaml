description: A bilinear resize with half-pixel centres.
profiles: nightly
inputs:
  x: {shape: [1, 1, 3, 3]}
graph:
  - {op: resize, size: 6}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
