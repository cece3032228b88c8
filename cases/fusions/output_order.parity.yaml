description: Outputs of one shape, in an order that is neither the graph's nor the alphabet's.
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 64]}
graph:
  - {op: dense, units: 64, name: m}
  - {op: tanh, name: z}
  - {op: dense, units: 64, inputs: [x], name: a}
  - {op: sigmoid, name: out10}
  - {op: relu, inputs: [a], name: out2}
outputs: [z, out2, a, out10, m]
precisions: [fp32, fp16]
examples: 2
