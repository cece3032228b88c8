description: L2 normalisation of values whose squares overflow fp16, though the result fits.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 64, 4, 4], values: large}
graph:
  - {op: l2_normalize, axis: 1}
precisions: [fp32, fp16]
examples: 2
