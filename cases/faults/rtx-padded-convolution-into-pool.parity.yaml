description: Uneven padding before a convolution and before a max pool.
profiles: nightly
inputs:
  x: {shape: [1, 3, 1, 5]}
graph:
  - {op: conv2d, kernel: 1, stride: 2, padding: [2, 0, 1, 1], filters: 2}
  - {op: max_pool, kernel: 3, stride: 2, padding: same, ceil_mode: true}
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
known_faults:  # no condition tells this graph from sound ones, so it is excused here alone
  - id: rtx-padded-convolution-into-pool
    reason: This case is its example.
    versions: tensorrt-rtx>=1.6,<1.7
    stage: engine
    when: {node: max_pool}
    bound: {wrong: values}
