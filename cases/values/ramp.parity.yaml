description: A ramp, in which a window or an index that is off by one shows as a steady error.
profiles: nightly
inputs:
  x: {shape: [2, 8, 9, 10], values: ramp}
graph:
  - {op: conv2d, filters: 8, kernel: 3, stride: 2, padding: same, name: convolved}
  - {op: avg_pool, kernel: 2, inputs: [x], name: pooled}
  - {op: transpose, order: [0, 3, 1, 2], inputs: [x], name: turned}
  - {op: slice, axis: 3, start: 1, step: 3, inputs: [x], name: picked}
outputs: [convolved, pooled, turned, picked]
precisions: [fp32, fp16]
examples: 1
