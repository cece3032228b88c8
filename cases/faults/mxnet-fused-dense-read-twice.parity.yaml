description: A dense layer that two activations read.
profiles: nightly
inputs:
  x: {shape: [2, 4]}
graph:
  - {op: dense, units: 4, name: scores}
  - {op: sigmoid, name: squashed}
  - {op: relu, inputs: [scores], name: rectified}
outputs: [squashed, rectified]
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
