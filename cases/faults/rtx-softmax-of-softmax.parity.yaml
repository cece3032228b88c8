description: Two softmaxes along different axes.
profiles: nightly
inputs:
  x: {shape: [1, 5, 1, 1, 2]}
graph:
  - {op: softmax}
  - {op: transpose, order: [3, 2, 0, 4, 1]}
  - {op: softmax}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
known_faults:  # no condition tells this graph from sound ones, so it is excused here alone
  - id: rtx-softmax-of-softmax
    reason: This case is its example.
    versions: tensorrt-rtx>=1.6,<1.7
    stage: engine
    when: {node: softmax}
    bound: {wrong: values}
