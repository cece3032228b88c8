description: A dense layer gated by the SiLU of another.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 16, 64]}
graph:
  - {op: dense, units: 128}
  - {op: silu, name: gate}
  - {op: dense, units: 128, inputs: [x], name: value}
  - {op: multiply, inputs: [gate, value]}
  - {op: dense, units: 64}
precisions: [fp32, fp16, bf16]
examples: 2
