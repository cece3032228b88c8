description: A mean over all axes.
profiles: nightly
inputs:
  x: {shape: [2, 3]}
graph:
  - {op: reduce_mean, keepdims: true}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
