description: Repeating rows and columns, on open sizes.
profiles: nightly
vary:
  H: [4, 7]
  FACTOR: [2, 3, 1]
sweep: all
inputs:
  x: {shape: [2, 3, H, 5]}
graph:
  - {op: upsample, factor: FACTOR}
precisions: [fp32, fp16]
examples: 0
