description: Local response normalisation with MXNet's default offset.
profiles: nightly
inputs:
  x: {shape: [1, 4, 2, 2]}
graph:
  - {op: lrn, size: 3, offset: 2}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
