description: Values up to fp16's largest, through ops that cannot exceed it.
profiles: nightly
inputs:
  x: {shape: [2, 8, 6, 10], values: fp16_limit}
graph:
  - {op: relu, name: rectified}
  - {op: max_pool, kernel: 2, inputs: [x], name: pooled}
  - {op: negative, inputs: [x], name: negated}
  - {op: affine, factor: 0.5, inputs: [x], name: halved}
  - {op: reduce_min, axes: [1], inputs: [x], name: least}
outputs: [rectified, pooled, negated, halved, least]
precisions: [fp32, fp16]
examples: 1
