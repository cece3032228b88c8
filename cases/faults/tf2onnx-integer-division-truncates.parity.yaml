description: Flooring division of negative integers.
profiles: nightly
inputs:
  a: {shape: [2, 3], dtype: int32, uniform: [-20, -1]}
  b: {shape: [2, 3], dtype: int32, uniform: [2, 9]}
graph:
  - {op: floor_divide, inputs: [a, b]}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
