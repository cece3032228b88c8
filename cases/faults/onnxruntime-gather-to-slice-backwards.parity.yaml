description: Reversing an axis beside an open one.
profiles: nightly
vary:
  N: [2, 1]
inputs:
  x: {shape: [N, 3, 4]}
graph:
  - {op: reverse, axis: 1}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
