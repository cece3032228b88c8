description: Joining three inputs along each axis.
profiles: nightly
vary:
  N: [2, 1]
  AXIS: [1, 0, 2, -1]
sweep: all
inputs:
  a: {shape: [N, 4, 6, 5]}
  b: {shape: [N, 4, 6, 5]}
graph:
  - {op: concat, axis: AXIS, inputs: [a, b, a]}
precisions: [fp32, fp16]
examples: 0
