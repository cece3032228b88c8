description: The first position of the largest and smallest of values that often tie.
profiles: nightly
vary:
  N: [3, 1]
  AXIS: [-1, 1, 0]
  KEEP: [false, true]
sweep: all
inputs:
  x: {shape: [N, 6, 9], values: ties}
graph:
  - {op: argmax, axis: AXIS, keepdims: KEEP, name: largest}
  - {op: argmin, axis: AXIS, keepdims: KEEP, inputs: [x], name: smallest}
outputs: [largest, smallest]
precisions: fp32
examples: 0
