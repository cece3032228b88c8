description: Grouped convolution, in both of Paddle's data formats.
profiles: nightly
vary:
  G: [2, 1, 8]
  FORMAT: [NCHW, NHWC]
sweep: all
inputs:
  x: {shape: [2, 8, 6, 7]}
graph:
  - {op: conv2d, filters: 8, kernel: 3, groups: G, data_format: FORMAT}
precisions: [fp32, fp16]
examples: 0
