description: MobileNet's inverted residual block.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 16, 12, 10]}
graph:
  - {op: conv2d, filters: 64, kernel: 1}
  - {op: batch_norm}
  - {op: relu6}
  - {op: depthwise_conv2d, kernel: 3, padding: 1}
  - {op: batch_norm}
  - {op: relu6}
  - {op: conv2d, filters: 16, kernel: 1}
  - {op: batch_norm, name: branch}
  - {op: add, inputs: [branch, x]}
precisions: [fp32, fp16, bf16]
examples: 2
