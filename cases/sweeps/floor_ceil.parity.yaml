description: Rounding down and up.
profiles: nightly
vary:
  V: [ties, signed]
sweep: all
inputs:
  x: {shape: [2, 3, 5, 7], values: V}
graph:
  - {op: floor, name: floor}
  - {op: ceil, inputs: [x], name: ceil}
outputs: [floor, ceil]
precisions: fp32
examples: 0
