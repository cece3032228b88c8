description: Uneven padding, with zeros and by reflection.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 4, max: 33, example: 15}
  W: {min: 4, max: 33, example: 10}
inputs:
  x: {shape: [N, 3, H, W]}
graph:
  - {op: pad, pads: [1, 2, 0, 3], name: zeros}
  - {op: pad, pads: [2, 0, 3, 1], mode: reflect, inputs: [x], name: mirrored}
outputs: [zeros, mirrored]
