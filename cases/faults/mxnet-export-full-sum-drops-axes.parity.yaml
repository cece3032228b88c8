description: A sum over all axes that keeps them.
profiles: nightly
inputs:
  x: {shape: [2, 3]}
graph:
  - {op: reduce_sum, keepdims: true}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
