description: Norms and hard swish, which gained ops of their own at opsets 14, 17 and 18.
profiles: nightly
vary:
  OPSET: [17, 13, 14, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 8, 5, 6]}
graph:
  - {op: layer_norm, name: layer}
  - {op: group_norm, groups: 2, epsilon: 0.1, inputs: [x], name: group}
  - {op: batch_norm, inputs: [x], name: batch}
  - {op: hard_swish, inputs: [x], name: swish}
outputs: [layer, group, batch, swish]
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
