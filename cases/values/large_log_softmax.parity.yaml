description: The logarithm of a softmax that underflows float32.
profiles: nightly
inputs:
  x: {shape: [16, 64], values: large}
graph:
  - {op: log_softmax}
precisions: fp32
examples: 1
