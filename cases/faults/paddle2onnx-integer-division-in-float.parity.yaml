description: Flooring division of wide integers.
profiles: nightly
inputs:
  a: {shape: [2, 3], dtype: int32, values: wide_integers}
  b: {shape: [2, 3], dtype: int32, uniform: [2, 9]}
graph:
  - {op: floor_divide, inputs: [a, b]}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
