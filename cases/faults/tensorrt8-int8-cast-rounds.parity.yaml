description: A cast of floats to int8.
profiles: nightly
inputs:
  x: {shape: [1, 8], uniform: [-9, 9]}
graph:
  - {op: cast, dtype: int8}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
