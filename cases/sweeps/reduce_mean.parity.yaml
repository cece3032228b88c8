description: Means over one, several and all axes.
profiles: nightly
vary:
  N: [3, 1]
  AXES: [[1], [-1], [0, 2], null]
  KEEP: [true, false]
sweep: all
inputs:
  x: {shape: [N, 4, 5]}
graph:
  - {op: reduce_mean, axes: AXES, keepdims: KEEP}
precisions: [fp32, fp16]
examples: 0
