description: The smaller of two inputs, broadcast from either side.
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
  - {op: minimum, inputs: [a, same], name: minimum_same}
  - {op: minimum, inputs: [row, a], name: minimum_row}
  - {op: minimum, inputs: [a, channel], name: minimum_channel}
outputs: [minimum_same, minimum_row, minimum_channel]
precisions: [fp32, fp16]
examples: 0
