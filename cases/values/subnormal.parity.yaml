description: Values that are subnormal in fp16, which must survive moves and scaling.
profiles: nightly
inputs:
  x: {shape: [2, 8, 6, 10], values: subnormal}
graph:
  - {op: relu, name: rectified}
  - {op: max_pool, kernel: 2, inputs: [x], name: pooled}
  - {op: affine, factor: 1024, inputs: [x], name: scaled}
  - {op: transpose, order: [0, 2, 3, 1], inputs: [x], name: turned}
outputs: [rectified, pooled, scaled, turned]
precisions: [fp32, fp16]
examples: 1
