description: A leaky ReLU whose slope is no framework's default.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 1, max: 33, example: 15}
inputs:
  x: {shape: [N, 8, H, 10]}
graph:
  - {op: leaky_relu, alpha: 0.15}
