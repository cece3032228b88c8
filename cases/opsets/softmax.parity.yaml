description: Softmax along an inner axis, whose meaning changed at opset 13.
vary:
  OPSET: [17, 11, 13, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 4, 5, 6]}
graph:
  - {op: softmax, axis: 1, name: plain}
  - {op: log_softmax, axis: 2, inputs: [x], name: logarithm}
outputs: [plain, logarithm]
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
