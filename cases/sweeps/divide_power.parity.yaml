description: Quotients and powers, broadcast from either side.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 3, 4, 5], uniform: [0.5, 3]}
  same: {shape: [N, 3, 4, 5], uniform: [0.5, 3]}
  row: {shape: [5], uniform: [0.5, 3]}
  channel: {shape: [1, 3, 1, 1], uniform: [0.5, 3]}
graph:
  - {op: divide, inputs: [a, same], name: divide_same}
  - {op: divide, inputs: [row, a], name: divide_row}
  - {op: divide, inputs: [a, channel], name: divide_channel}
  - {op: power, inputs: [a, same], name: power_same}
  - {op: power, inputs: [row, a], name: power_row}
  - {op: power, inputs: [a, channel], name: power_channel}
outputs: [divide_same, divide_row, divide_channel, power_same, power_row, power_channel]
precisions: [fp32, fp16]
examples: 0
