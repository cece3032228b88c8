description: The activations that have no attributes.
vary:
  N: [2, 1]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: relu, name: relu}
  - {op: relu6, inputs: [x], name: relu6}
  - {op: sigmoid, inputs: [x], name: sigmoid}
  - {op: tanh, inputs: [x], name: tanh}
  - {op: silu, inputs: [x], name: silu}
  - {op: mish, inputs: [x], name: mish}
  - {op: selu, inputs: [x], name: selu}
  - {op: hard_sigmoid, inputs: [x], name: hard_sigmoid}
  - {op: hard_swish, inputs: [x], name: hard_swish}
outputs: [relu, relu6, sigmoid, tanh, silu, mish, selu, hard_sigmoid, hard_swish]
precisions: [fp32, fp16]
examples: 0
