description: Batch norm before a padded convolution, into which it may not be folded.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 8, 10]}
graph:
  - {op: batch_norm}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1}
  - {op: affine, factor: -0.5, offset: 1}
  - {op: max_pool, kernel: 2}
precisions: [fp32, fp16]
examples: 2
