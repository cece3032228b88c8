description: Shapes far from the profile's optimum, through strides and a residual add.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
  H: {min: 3, max: 65, example: 16}
  W: {min: 3, max: 65, example: 32}
inputs:
  x: {shape: [N, 16, H, W]}
graph:
  - {op: conv2d, filters: 32, kernel: 3, stride: 2, padding: 1, bias: true}
  - {op: relu, name: skip}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, name: branch}
  - {op: add, inputs: [branch, skip]}
  - {op: max_pool, kernel: 3, stride: 2, padding: 1}
precisions: [fp32, fp16]
examples: 2
