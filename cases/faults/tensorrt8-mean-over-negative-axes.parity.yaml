description: A mean over the last axis, with an open batch.
profiles: nightly
vary:
  N: [3, 1]
inputs:
  x: {shape: [N, 4, 5]}
graph:
  - {op: reduce_mean, axes: [-1]}
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
