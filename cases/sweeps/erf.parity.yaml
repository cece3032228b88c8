description: The error function.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7]}
graph:
  - {op: erf}
precisions: [fp32, fp16]
examples: 0
