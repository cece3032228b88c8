description: The logarithm of a softmax of logits that are far apart.
profiles: nightly
inputs:
  x: {shape: [2, 4], values: large}
graph:
  - {op: log_softmax}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
