description: Activations far into saturation, where a naive exponential overflows.
profiles: nightly
inputs:
  x: {shape: [4, 256], values: large}
graph:
  - {op: sigmoid, name: sigmoid}
  - {op: tanh, inputs: [x], name: tanh}
  - {op: silu, inputs: [x], name: silu}
  - {op: elu, inputs: [x], name: elu}
  - {op: selu, inputs: [x], name: selu}
  - {op: hard_swish, inputs: [x], name: hard_swish}
outputs: [sigmoid, tanh, silu, elu, selu, hard_swish]
precisions: [fp32, fp16]
examples: 1
