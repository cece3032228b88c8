description: Padding with a value.
profiles: nightly
inputs:
  x: {shape: [1, 1, 2, 2]}
graph:
  - {op: pad, pads: [1, 0, 0, 1], value: 1.5}
frameworks: paddle
targets: onnxruntime
precisions: fp32
examples: 0
