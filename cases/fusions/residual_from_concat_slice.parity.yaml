description: A residual add that reads a slice of a concat.
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 32, 12, 10]}
graph:
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, bias: true, name: left}
  - {op: conv2d, filters: 32, kernel: 1, inputs: [x], name: right}
  - {op: concat, axis: 1, inputs: [left, right], name: joined}
  - {op: slice, axis: 1, start: 16, stop: 48, name: skip}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, bias: true, inputs: [joined], name: branch}
  - {op: add, inputs: [branch, skip]}
  - {op: relu}
precisions: [fp32, fp16]
examples: 2
