description: Average pooling by padding, and by whether it counts.
profiles: nightly
vary:
  H: [6, 7]
  P: [1, 0, same, [0, 1, 1, 0]]
  COUNT: [false, true, null]
sweep: all
inputs:
  x: {shape: [2, 3, H, 6]}
graph:
  - {op: avg_pool, kernel: 3, stride: 2, padding: P, count_padding: COUNT}
precisions: [fp32, fp16]
examples: 0
