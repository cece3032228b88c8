description: Two outputs that hold the same product.
profiles: nightly
inputs:
  x: {shape: [1, 1]}
graph:
  - {op: dense, units: 1, name: product}
  - {op: reshape, shape: [0, -1], name: reshaped}
  - {op: transpose, order: [0, 1], inputs: [product], name: turned}
outputs: [reshaped, turned]
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
known_faults:  # no condition tells this graph from sound ones, so it is excused here alone
  - id: rtx-twin-output-unwritten
    reason: This case is its example.
    versions: tensorrt-rtx>=1.6,<1.7
    stage: engine
    when: {node: dense}
    bound: {wrong: nonfinite}
