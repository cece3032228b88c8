description: Channels spread over blocks of pixels.
profiles: nightly
vary:
  N: [2, 1]
  B: [2, 3]
sweep: all
inputs:
  x: {shape: [N, 72, 3, 4]}
graph:
  - {op: depth_to_space, block_size: B}
precisions: [fp32, fp16]
examples: 0
