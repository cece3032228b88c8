description: The L2 norm of values whose squares overflow fp16.
profiles: nightly
inputs:
  x: {shape: [1, 4, 1, 1], values: large}
graph:
  - {op: l2_normalize, axis: 1}
frameworks: mxnet
targets: tensorrt
precisions: fp16
examples: 0
