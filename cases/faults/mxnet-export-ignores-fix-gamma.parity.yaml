description: Batch norm with MXNet's default of a fixed gamma.
profiles: nightly
inputs:
  x: {shape: [1, 2, 2, 2]}
graph:
  - {op: batch_norm, fix_gamma: true}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
