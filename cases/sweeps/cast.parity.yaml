description: Casts from each dtype.
profiles: nightly
vary:
  TO: [int32, float32, bool, int8]
sweep: all
inputs:
  x: {shape: [2, 3, 7], values: ties}
  whole: {shape: [2, 3, 7], dtype: int32}
  small: {shape: [2, 3, 7], dtype: int8}
graph:
  - {op: cast, dtype: TO, name: of_float}
  - {op: cast, dtype: TO, inputs: [whole], name: of_int32}
  - {op: cast, dtype: TO, inputs: [small], name: of_int8}
outputs: [of_float, of_int32, of_int8]
precisions: fp32
examples: 0
