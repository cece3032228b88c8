description: Inserting an axis of size 1, and dropping it by name.
profiles: nightly
vary:
  N: [2, 1]
  AXIS: [1, 0, -1, -2]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: expand_dims, axis: AXIS, name: wider}
  - {op: squeeze, axes: [AXIS], name: back}
outputs: [wider, back]
precisions: [fp32, fp16]
examples: 0
