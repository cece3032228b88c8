description: Convolution, batch norm and hard swish.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 10, 12]}
graph:
  - {op: conv2d, filters: 32, kernel: 3, padding: 1}
  - {op: batch_norm}
  - {op: hard_swish}
precisions: [fp32, fp16, bf16]
examples: 2
