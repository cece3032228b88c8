description: The approximate GELU.
profiles: nightly
inputs:
  x: {shape: [4, 8], scale: 2}
graph:
  - {op: gelu, approximate: true}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
