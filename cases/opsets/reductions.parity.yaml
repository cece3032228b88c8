description: Reductions, whose axes became inputs at opsets 13 and 18.
profiles: nightly
vary:
  OPSET: [17, 11, 13, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 4, 5]}
graph:
  - {op: reduce_sum, axes: [1], name: sum}
  - {op: reduce_mean, axes: [1], inputs: [x], name: mean}
  - {op: reduce_max, axes: [1], inputs: [x], name: max}
  - {op: reduce_prod, axes: [1], inputs: [x], name: prod}
outputs: [sum, mean, max, prod]
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
