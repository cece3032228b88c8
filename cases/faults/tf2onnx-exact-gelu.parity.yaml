description: The exact GELU.
profiles: nightly
inputs:
  x: {shape: [2, 3]}
graph:
  - {op: gelu}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
