description: A resize from 3 to 5.
profiles: nightly
layout: NHWC
inputs:
  x: {shape: [1, 3, 3, 1]}
graph:
  - {op: resize, size: 5}
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
