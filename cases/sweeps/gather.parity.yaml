description: Picking repeated and unordered positions along each axis.
profiles: nightly
vary:
  AXIS: [0, 1, -1]
  AT: [[3, 0, 3, 1], [2]]
sweep: all
inputs:
  x: {shape: [4, 5, 6]}
graph:
  - {op: gather, axis: AXIS, indices: AT}
precisions: [fp32, fp16]
examples: 0
