description: A transformer's feed-forward block, with either GELU.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
  APPROXIMATE: [true, false]
sweep: all
inputs:
  x: {shape: [N, 16, 64]}
graph:
  - {op: dense, units: 256, bias: true}
  - {op: gelu, approximate: APPROXIMATE}
  - {op: dense, units: 64, bias: true, name: branch}
  - {op: add, inputs: [branch, x]}
  - {op: layer_norm}
precisions: [fp32, fp16]
examples: 0
