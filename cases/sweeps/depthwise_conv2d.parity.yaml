description: Depthwise convolution by multiplier, stride and padding.
profiles: nightly
vary:
  M: [1, 2]
  S: [1, 2]
  P: [1, same]
sweep: all
inputs:
  x: {shape: [2, 8, 9, 8]}
graph:
  - {op: depthwise_conv2d, kernel: [3, 2], multiplier: M, stride: S, padding: P, bias: true}
precisions: [fp32, fp16]
examples: 0
