description: Exact arithmetic and reductions in int32.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 4, 5], dtype: int32}
  b: {shape: [4, 1], dtype: int32}
graph:
  - {op: add, inputs: [a, b], name: add}
  - {op: subtract, inputs: [a, b], name: subtract}
  - {op: multiply, inputs: [a, b], name: multiply}
  - {op: minimum, inputs: [a, b], name: minimum}
  - {op: greater, inputs: [a, b], name: greater}
  - {op: equal, inputs: [a, b], name: equal}
  - {op: abs, inputs: [a], name: abs}
  - {op: negative, inputs: [a], name: negative}
  - {op: reduce_sum, axes: [1], inputs: [a], name: total}
  - {op: reduce_max, axes: [2], inputs: [a], name: largest}
outputs: [add, subtract, multiply, minimum, greater, equal, abs, negative, total, largest]
precisions: fp32
examples: 0
