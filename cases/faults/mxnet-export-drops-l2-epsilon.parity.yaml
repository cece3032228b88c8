description: L2 normalisation with an epsilon that matters.
profiles: nightly
inputs:
  x: {shape: [1, 3, 2]}
graph:
  - {op: l2_normalize, axis: 1, epsilon: 0.25}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
