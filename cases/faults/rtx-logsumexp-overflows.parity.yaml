description: The logsumexp of large values.
profiles: nightly
inputs:
  x: {shape: [1, 4], values: large}
graph:
  - {op: logsumexp, axes: [1]}
frameworks: paddle
targets: tensorrt
precisions: fp32
examples: 0
