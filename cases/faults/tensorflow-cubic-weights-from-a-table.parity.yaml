description: A bicubic resize whose positions fall between the table's steps.
profiles: nightly
inputs:
  x: {shape: [1, 1, 4, 4]}
graph:
  - {op: resize, mode: cubic, size: 6}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
