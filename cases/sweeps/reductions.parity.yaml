description: Reductions over one, several and all axes.
profiles: nightly
vary:
  N: [3, 1]
  AXES: [[1], [-1], [0, 2], null]
  KEEP: [true, false]
sweep: all
inputs:
  x: {shape: [N, 4, 5]}
graph:
  - {op: reduce_sum, axes: AXES, keepdims: KEEP, name: sum}
  - {op: reduce_max, axes: AXES, keepdims: KEEP, inputs: [x], name: max}
  - {op: reduce_min, axes: AXES, keepdims: KEEP, inputs: [x], name: min}
outputs: [sum, max, min]
precisions: [fp32, fp16]
examples: 0
