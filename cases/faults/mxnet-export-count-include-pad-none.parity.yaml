description: A padded average pool with count_include_pad=None.
profiles: nightly
inputs:
  x: {shape: [1, 1, 6, 6]}
graph:
  - {op: avg_pool, kernel: 3, stride: 2, padding: 1, count_padding: null}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
