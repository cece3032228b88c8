description: A max pool whose last window starts in the padding.
profiles: nightly
inputs:
  x: {shape: [1, 1, 5, 5]}
graph:
  - {op: max_pool, kernel: 2, stride: 2, padding: 1, ceil_mode: true}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
