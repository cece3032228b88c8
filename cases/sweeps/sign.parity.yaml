description: The sign, zeros included.
profiles: nightly
vary:
  V: [ties, signed]
sweep: all
inputs:
  x: {shape: [2, 3, 5, 7], values: V}
graph:
  - {op: sign}
precisions: fp32
examples: 0
