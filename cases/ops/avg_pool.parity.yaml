description: Average pooling with padding, which does not count towards the mean.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 4, max: 33, example: 15}
  W: {min: 4, max: 33, example: 10}
inputs:
  x: {shape: [N, 8, H, W]}
graph:
  - {op: avg_pool, kernel: 3, stride: 1, padding: same, name: padded}
  - {op: avg_pool, kernel: [3, 2], stride: 2, inputs: [x], name: strided}
outputs: [padded, strided]
