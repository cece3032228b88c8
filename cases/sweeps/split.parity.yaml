description: The first and second of equal parts.
profiles: nightly
vary:
  N: [2, 1]
  AXIS: [1, -1]
  PARTS: [2, 3]
sweep: all
inputs:
  x: {shape: [N, 6, 12]}
graph:
  - {op: split, axis: AXIS, parts: PARTS, name: first}
  - {op: split, axis: AXIS, parts: PARTS, index: 1, inputs: [x], name: second}
outputs: [first, second]
precisions: [fp32, fp16]
examples: 0
