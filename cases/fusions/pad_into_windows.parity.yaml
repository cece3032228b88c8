description: Explicit padding, which builders fold into the convolution or pool after it.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 16, 9, 10]}
graph:
  - {op: pad, pads: [0, 1, 2, 1], name: padded}
  - {op: conv2d, filters: 32, kernel: 3, stride: 2, name: convolved}
  - {op: max_pool, kernel: 3, stride: 2, inputs: [padded], name: largest}
  - {op: avg_pool, kernel: 3, stride: 2, inputs: [padded], name: mean}
outputs: [convolved, largest, mean]
precisions: [fp32, fp16]
examples: 2
