description: Convolutions of one input, which builders merge and write straight into a concat.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 10, 8]}
graph:
  - {op: conv2d, filters: 16, kernel: 1, bias: true}
  - {op: relu, name: a}
  - {op: conv2d, filters: 24, kernel: 1, bias: true, inputs: [x]}
  - {op: relu, name: b}
  - {op: conv2d, filters: 8, kernel: 1, inputs: [x], name: c}
  - {op: concat, axis: 1, inputs: [b, c, a]}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1}
precisions: [fp32, fp16, bf16]
examples: 2
