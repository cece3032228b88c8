description: Every second row, with the axis counted from the end.
profiles: nightly
inputs:
  x: {shape: [3, 2]}
graph:
  - {op: slice, axis: -2, step: 2}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
