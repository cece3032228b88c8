description: Root-mean-square normalisation from single ops, into a dense layer.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 16, 128]}
graph:
  - {op: square}
  - {op: reduce_mean, axes: [-1], keepdims: true}
  - {op: affine, offset: 0.01}
  - {op: sqrt}
  - {op: reciprocal, name: inverse}
  - {op: multiply, inputs: [x, inverse]}
  - {op: dense, units: 64}
precisions: [fp32, fp16, bf16]
examples: 2
