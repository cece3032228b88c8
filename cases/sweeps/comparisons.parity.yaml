description: Comparisons of inputs that are often equal.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 3, 4, 5], values: ties}
  same: {shape: [N, 3, 4, 5], values: ties}
  row: {shape: [5], values: ties}
  channel: {shape: [1, 3, 1, 1], values: ties}
graph:
  - {op: equal, inputs: [a, same], name: equal_same}
  - {op: equal, inputs: [row, a], name: equal_row}
  - {op: equal, inputs: [a, channel], name: equal_channel}
  - {op: greater, inputs: [a, same], name: greater_same}
  - {op: greater, inputs: [row, a], name: greater_row}
  - {op: greater, inputs: [a, channel], name: greater_channel}
  - {op: less, inputs: [a, same], name: less_same}
  - {op: less, inputs: [row, a], name: less_row}
  - {op: less, inputs: [a, channel], name: less_channel}
outputs: [equal_same, equal_row, equal_channel, greater_same, greater_row, greater_channel, less_same, less_row, less_channel]
precisions: [fp32, fp16]
allow_fallback:
  fp16: The results are exact, so nothing shows which precision ran.
examples: 0
