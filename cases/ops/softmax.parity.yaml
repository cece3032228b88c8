description: Softmax along the last axis and along an inner one.
vary:
  N: {min: 1, max: 5, example: 3}
  T: {min: 2, max: 40, example: 7}
  C: {min: 2, max: 300, example: 50}
inputs:
  x: {shape: [N, T, C], scale: 3}
graph:
  - {op: softmax, name: last}
  - {op: softmax, axis: 1, inputs: [x], name: inner}
outputs: [last, inner]
