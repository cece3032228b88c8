description: A fully connected layer on two, three and four axes.
profiles: nightly
vary:
  N: [3, 1]
  U: [10, 1]
  BIAS: [true, false]
sweep: all
inputs:
  x: {shape: [N, 24]}
  tokens: {shape: [N, 5, 24]}
  image: {shape: [N, 2, 3, 24]}
graph:
  - {op: dense, units: U, bias: BIAS, name: of_x}
  - {op: dense, units: U, bias: BIAS, inputs: [tokens], name: of_tokens}
  - {op: dense, units: U, bias: BIAS, inputs: [image], name: of_image}
outputs: [of_x, of_tokens, of_image]
precisions: [fp32, fp16]
examples: 0
