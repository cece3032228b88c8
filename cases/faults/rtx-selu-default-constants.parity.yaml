description: A SELU with the usual constants.
profiles: nightly
inputs:
  x: {shape: [1, 4]}
graph:
  - {op: selu}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
