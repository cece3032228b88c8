description: Slices with open, negative and overlong ends.
profiles: nightly
vary:
  AXIS: [1, -1]
  STEP: [1, 2, 3]
sweep: all
inputs:
  x: {shape: [3, 7, 8]}
graph:
  - {op: slice, axis: AXIS, start: 1, stop: -1, step: STEP, name: inner}
  - {op: slice, axis: AXIS, start: -4, step: STEP, inputs: [x], name: tail}
  - {op: slice, axis: AXIS, start: 2, stop: 99, step: STEP, inputs: [x], name: overlong}
outputs: [inner, tail, overlong]
precisions: [fp32, fp16]
examples: 0
