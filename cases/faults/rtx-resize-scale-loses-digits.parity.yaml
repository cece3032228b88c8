description: Nearest resizing of 6 rows to 4.
profiles: nightly
inputs:
  x: {shape: [1, 1, 6, 7]}
graph:
  - {op: resize, mode: nearest, coordinates: asymmetric, size: [4, 3]}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
