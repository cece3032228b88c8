description: An area resize.
profiles: nightly
inputs:
  x: {shape: [1, 1, 7, 7]}
graph:
  - {op: resize, mode: area, size: 3}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
