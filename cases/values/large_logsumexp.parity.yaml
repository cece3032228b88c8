description: The logarithm of a sum whose terms overflow float32.
profiles: nightly
inputs:
  x: {shape: [16, 64], values: large}
graph:
  - {op: logsumexp, axes: [1]}
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 1
