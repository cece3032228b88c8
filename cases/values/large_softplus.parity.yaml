description: Softplus and mish far into saturation, where a naive exponential overflows.
profiles: nightly
inputs:
  x: {shape: [4, 256], values: large}
graph:
  - {op: softplus, name: softplus}
  - {op: mish, inputs: [x], name: mish}
outputs: [softplus, mish]
precisions: [fp32, fp16]
examples: 1
