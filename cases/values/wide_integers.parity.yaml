description: Integers that float32 cannot hold, through exact arithmetic and moves.
profiles: nightly
inputs:
  a: {shape: [4, 6], dtype: int32, values: wide_integers}
  b: {shape: [4, 6], dtype: int32, values: wide_integers}
graph:
  - {op: add, inputs: [a, b], name: add}
  - {op: subtract, inputs: [a, b], name: subtract}
  - {op: minimum, inputs: [a, b], name: minimum}
  - {op: reduce_sum, axes: [1], inputs: [a], name: total}
  - {op: reduce_max, axes: [1], inputs: [a], name: largest}
  - {op: gather, axis: 1, indices: [5, 0, 2], inputs: [a], name: picked}
outputs: [add, subtract, minimum, total, largest, picked]
precisions: [fp32, fp16]
examples: 1
