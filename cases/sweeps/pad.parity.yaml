description: Padding in each mode.
profiles: nightly
vary:
  N: [2, 1]
  MODE: [constant, reflect, symmetric, edge]
  PADS: [[1, 2, 0, 3], [2, 2, 2, 2]]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: pad, pads: PADS, mode: MODE}
precisions: [fp32, fp16]
examples: 0
