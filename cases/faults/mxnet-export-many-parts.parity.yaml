description: A late part of a split into many.
profiles: nightly
inputs:
  x: {shape: [128, 2]}
graph:
  - {op: split, parts: 128, index: 100}
  - {op: relu}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
