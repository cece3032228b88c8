description: Slices with a negative step.
profiles: nightly
vary:
  AXIS: [1, -1]
  STEP: [-1, -2]
sweep: all
inputs:
  x: {shape: [3, 7, 8]}
graph:
  - {op: slice, axis: AXIS, step: STEP, name: whole}
  - {op: slice, axis: AXIS, start: -2, stop: 1, step: STEP, inputs: [x], name: part}
outputs: [whole, part]
precisions: [fp32, fp16]
examples: 0
