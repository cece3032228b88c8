description: Reversing each axis.
profiles: nightly
vary:
  N: [2, 1]
  AXIS: [1, 0, -1]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: reverse, axis: AXIS}
precisions: [fp32, fp16]
examples: 0
