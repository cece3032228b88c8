description: Sums, differences and products, broadcast from either side.
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 3, 4, 5]}
  same: {shape: [N, 3, 4, 5]}
  row: {shape: [5]}
  channel: {shape: [1, 3, 1, 1]}
graph:
  - {op: add, inputs: [a, same], name: add_same}
  - {op: add, inputs: [row, a], name: add_row}
  - {op: add, inputs: [a, channel], name: add_channel}
  - {op: subtract, inputs: [a, same], name: subtract_same}
  - {op: subtract, inputs: [row, a], name: subtract_row}
  - {op: subtract, inputs: [a, channel], name: subtract_channel}
  - {op: multiply, inputs: [a, same], name: multiply_same}
  - {op: multiply, inputs: [row, a], name: multiply_row}
  - {op: multiply, inputs: [a, channel], name: multiply_channel}
outputs: [add_same, add_row, add_channel, subtract_same, subtract_row, subtract_channel, multiply_same, multiply_row, multiply_channel]
precisions: [fp32, fp16]
examples: 0
