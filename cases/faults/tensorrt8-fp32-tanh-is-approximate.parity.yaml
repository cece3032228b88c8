description: A tanh.
profiles: nightly
inputs:
  x: {shape: [4, 16]}
graph:
  - {op: tanh}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
