description: A bilinear resize to one cell.
profiles: nightly
inputs:
  x: {shape: [1, 1, 3, 3]}
graph:
  - {op: resize, size: 1}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
