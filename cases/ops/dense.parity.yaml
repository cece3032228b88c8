description: Two fully connected layers.
vary:
  N: {min: 1, max: 96, example: 32}
inputs:
  x: {shape: [N, 256]}
graph:
  - {op: dense, units: 128, bias: true}
  - {op: relu}
  - {op: dense, units: 48, bias: true}
