description: Padding with a value other than zero.
profiles: nightly
vary:
  N: [2, 1]
  VALUE: [1.5, -7]
sweep: all
inputs:
  x: {shape: [N, 4, 6, 5]}
graph:
  - {op: pad, pads: [1, 2, 0, 3], value: VALUE}
precisions: [fp32, fp16]
examples: 0
