description: Layer norm of values whose squares overflow fp16, though the result fits.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 8, 256], values: large}
graph:
  - {op: layer_norm}
precisions: [fp32, fp16]
examples: 2
