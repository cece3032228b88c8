description: A sum of integers that float32 cannot hold.
profiles: nightly
inputs:
  x: {shape: [4, 6], dtype: int32, values: wide_integers}
graph:
  - {op: reduce_sum, axes: [1]}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
