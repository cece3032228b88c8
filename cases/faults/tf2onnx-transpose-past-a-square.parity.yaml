description: The square of a square, both as outputs.
profiles: nightly
inputs:
  x: {shape: [1, 2, 1, 1]}
graph:
  - {op: global_avg_pool}
  - {op: square, name: once}
  - {op: multiply, inputs: [once, once], name: twice}
outputs: [once, twice]
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
known_faults:  # no condition tells this graph from sound ones, so it is excused here alone
  - id: tf2onnx-transpose-past-a-square
    reason: This case is its example.
    versions: tf2onnx>=1.17,<1.18
    stage: export
    when: {node: square}
    bound: {wrong: shape}
