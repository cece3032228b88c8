description: Identical rows of a batch that fills no whole tile must give identical results.
profiles: nightly
vary:
  N: {min: 2, max: 130, example: 67}
inputs:
  x: {shape: [N, 128]}
graph:
  - {op: dense, units: 256, bias: true}
  - {op: relu}
  - {op: dense, units: 64, bias: true}
  - {op: layer_norm}
checks: [rows, alone, repeat]
precisions: [fp32, fp16, bf16]
examples: 2
