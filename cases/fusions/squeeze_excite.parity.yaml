description: A squeeze-and-excite gate on a convolution.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 64, 10, 8]}
graph:
  - {op: conv2d, filters: 64, kernel: 3, padding: 1, bias: true}
  - {op: relu, name: features}
  - {op: global_avg_pool}
  - {op: conv2d, filters: 16, kernel: 1, bias: true}
  - {op: relu}
  - {op: conv2d, filters: 64, kernel: 1, bias: true}
  - {op: sigmoid, name: gate}
  - {op: multiply, inputs: [features, gate]}
precisions: [fp32, fp16, bf16]
examples: 2
