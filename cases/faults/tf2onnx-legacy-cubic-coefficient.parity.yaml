description: A bicubic resize with aligned corners.
profiles: nightly
inputs:
  x: {shape: [1, 1, 4, 4]}
graph:
  - {op: resize, mode: cubic, coordinates: align_corners, size: 7}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
