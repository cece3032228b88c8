description: The logarithm of softmax along each axis.
profiles: nightly
vary:
  N: [3, 1]
  AXIS: [-1, 1, 2, 0]
sweep: all
inputs:
  x: {shape: [N, 4, 5, 6], scale: 1.5}  # values/large_log_softmax goes into the underflow
graph:
  - {op: log_softmax, axis: AXIS}
precisions: [fp32, fp16]
examples: 0
