description: A squeeze without axes.
profiles: nightly
inputs:
  x: {shape: [1, 2]}
graph:
  - {op: squeeze}
frameworks: paddle
targets: tensorrt
precisions: fp32
examples: 0
