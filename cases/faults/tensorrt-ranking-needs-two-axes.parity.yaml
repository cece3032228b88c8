description: The softmax of a vector.
profiles: nightly
inputs:
  x: {shape: [3]}
graph:
  - {op: softmax}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
