description: An ELU whose alpha FP16 does not hold exactly.
profiles: nightly
inputs:
  x: {shape: [8, 16], scale: 3}
graph:
  - {op: elu, alpha: 1.7}
frameworks: mxnet
targets: tensorrt
precisions: fp16
examples: 0
