description: Linear resizing of one channel, by ratios that float32 cannot hold.
profiles: nightly
layout: NHWC
vary:
  SIZE: [5, 7, 2, 1, 10, 11]
sweep: all
inputs:
  x: {shape: [1, 3, 3, 1]}
graph:
  - {op: resize, size: SIZE}
precisions: [fp32, fp16]
examples: 0
