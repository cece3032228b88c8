description: A transposed input into matmul, softmax and matmul.
vary:
  N: {min: 1, max: 4, example: 2}
  T: {min: 8, max: 72, example: 64}
inputs:
  q: {shape: [N, T, 4, 64]}
  k: {shape: [N, T, 4, 64]}
  v: {shape: [N, 4, T, 64]}
graph:
  - {op: transpose, order: [0, 2, 1, 3], name: heads}
  - {op: transpose, order: [0, 2, 3, 1], inputs: [k], name: keys}
  - {op: matmul, inputs: [heads, keys]}
  - {op: affine, factor: 0.125}
  - {op: softmax, name: weights}
  - {op: matmul, inputs: [weights, v]}
precisions: [fp32, fp16, bf16]
examples: 2
