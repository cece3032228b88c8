description: Mish far into saturation, where a naive exponential overflows.
profiles: nightly
inputs:
  x: {shape: [4, 256], values: large}
graph:
  - {op: mish}
precisions: [fp32, fp16]
examples: 1
