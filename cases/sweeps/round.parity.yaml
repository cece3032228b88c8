description: Rounding to the nearest whole number, halves included.
profiles: nightly
vary:
  V: [ties, signed]
sweep: all
inputs:
  x: {shape: [2, 3, 5, 7], values: V}
graph:
  - {op: round}
precisions: fp32
examples: 0
