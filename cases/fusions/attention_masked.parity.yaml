description: Self-attention with projections and an added mask.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 64]}
  mask: {shape: [N, 1, 32], uniform: [-8, 0]}
graph:
  - {op: dense, units: 64, bias: true, name: q}
  - {op: dense, units: 64, bias: true, inputs: [x], name: k}
  - {op: dense, units: 64, bias: true, inputs: [x], name: v}
  - {op: matmul, transpose_b: true, inputs: [q, k]}
  - {op: affine, factor: 0.125, name: scores}
  - {op: add, inputs: [scores, mask]}
  - {op: softmax, name: weights}
  - {op: matmul, inputs: [weights, v]}
  - {op: dense, units: 64, bias: true}
precisions: [fp32, fp16, bf16]
examples: 2
