description: PReLU on images and on rows.
profiles: nightly
vary:
  N: [2, 1]
  C: [7, 1]
sweep: all
inputs:
  x: {shape: [N, C, 5, 7]}
  rows: {shape: [N, C]}
graph:
  - {op: prelu, name: image}
  - {op: prelu, inputs: [rows], name: row}
outputs: [image, row]
precisions: [fp32, fp16]
examples: 0
