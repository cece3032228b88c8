description: Height and width merged into one axis, and moved before the channels.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 4, max: 33, example: 15}
  W: {min: 4, max: 33, example: 10}
inputs:
  x: {shape: [N, 6, H, W]}
graph:
  - {op: reshape, shape: [0, 6, -1]}
  - {op: transpose, order: [0, 2, 1]}
