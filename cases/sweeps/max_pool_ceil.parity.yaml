description: Max pooling in ceil mode, whose last window fits, overhangs or misses the input.
vary:
  H: [6, 4, 5]
  K: [3, 2]
  S: [2, 3]
  P: [0, 1]
sweep: all
inputs:
  x: {shape: [2, 3, H, 5]}
graph:
  - {op: max_pool, kernel: K, stride: S, padding: P, ceil_mode: true}
frameworks: [mxnet, paddle]
precisions: [fp32, fp16]
examples: 0
