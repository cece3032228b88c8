description: Convolution and batch norm, each time under another activation.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 10, 12]}
graph:
  - {op: conv2d, filters: 32, kernel: 3, padding: 1}
  - {op: batch_norm}
  - {op: relu6, name: relu6}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, inputs: [x]}
  - {op: batch_norm}
  - {op: silu, name: silu}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, inputs: [x]}
  - {op: batch_norm}
  - {op: mish, name: mish}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, inputs: [x]}
  - {op: batch_norm}
  - {op: sigmoid, name: sigmoid}
outputs: [relu6, silu, mish, sigmoid]
precisions: [fp32, fp16, bf16]
examples: 2
