description: Blocks of pixels packed into channels.
profiles: nightly
vary:
  N: [2, 1]
  B: [2, 3]
sweep: all
inputs:
  x: {shape: [N, 3, 6, 12]}
graph:
  - {op: space_to_depth, block_size: B}
precisions: [fp32, fp16]
examples: 0
