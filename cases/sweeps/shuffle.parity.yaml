description: Channels to pixels and back.
profiles: nightly
vary:
  N: [2, 1]
  B: [2, 3]
sweep: all
inputs:
  x: {shape: [N, 36, 6, 12]}
graph:
  - {op: depth_to_space, block_size: B, name: spread}
  - {op: space_to_depth, block_size: B, inputs: [x], name: packed}
outputs: [spread, packed]
precisions: [fp32, fp16]
examples: 0
