description: Dilated convolution under each kind of padding.
profiles: nightly
vary:
  D: [2, [1, 3]]
  P: [0, 2, same]
sweep: all
inputs:
  x: {shape: [2, 4, 9, 8]}
graph:
  - {op: conv2d, filters: 6, kernel: 3, dilation: D, padding: P}
precisions: [fp32, fp16]
examples: 0
