description: The larger of two inputs, broadcast from either side.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 3, 4, 5]}
  same: {shape: [N, 3, 4, 5]}
  row: {shape: [5]}
  channel: {shape: [1, 3, 1, 1]}
graph:
  - {op: maximum, inputs: [a, same], name: maximum_same}
  - {op: maximum, inputs: [row, a], name: maximum_row}
  - {op: maximum, inputs: [a, channel], name: maximum_channel}
outputs: [maximum_same, maximum_row, maximum_channel]
precisions: [fp32, fp16]
examples: 0
