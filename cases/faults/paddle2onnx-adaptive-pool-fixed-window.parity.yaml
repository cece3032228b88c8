description: An adaptive average pool from 5 to 3.
profiles: nightly
inputs:
  x: {shape: [1, 1, 5, 5]}
graph:
  - {op: adaptive_avg_pool, size: 3}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
