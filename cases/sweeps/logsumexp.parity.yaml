description: The logarithm of a sum of exponentials, over one, several and all axes.
profiles: nightly
vary:
  N: [3, 1]
  AXES: [[1], [-1], [0, 2], null]
  KEEP: [true, false]
sweep: all
inputs:
  x: {shape: [N, 4, 5]}
graph:
  - {op: logsumexp, axes: AXES, keepdims: KEEP}
frameworks: [tensorflow, paddle]
precisions: [fp32, fp16]
examples: 0
