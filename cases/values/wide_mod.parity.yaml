description: Remainders of integers that float32 cannot hold.
profiles: nightly
inputs:
  a: {shape: [8, 9], dtype: int32, values: wide_integers}
  b: {shape: [8, 9], dtype: int32, uniform: [2, 9]}
graph:
  - {op: abs, name: positive}
  - {op: mod, inputs: [positive, b]}
precisions: fp32
examples: 1
