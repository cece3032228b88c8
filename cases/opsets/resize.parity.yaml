description: Linear resizing, which was redefined at opsets 11, 13 and 18.
profiles: nightly
vary:
  OPSET: [17, 11, 13, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 3, 4, 6]}
graph:
  - {op: resize, size: [8, 9]}
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
