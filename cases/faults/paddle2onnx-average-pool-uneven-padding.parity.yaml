description: An average pool that counts uneven padding.
profiles: nightly
inputs:
  x: {shape: [1, 1, 4, 4]}
graph:
  - {op: avg_pool, kernel: 3, stride: 2, padding: same, count_padding: true}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
