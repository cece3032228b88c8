description: Convolution and pooling from old opsets to new.
profiles: nightly
vary:
  OPSET: [17, 9, 11, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 4, 9, 8]}
graph:
  - {op: conv2d, filters: 8, kernel: 3, padding: 1, bias: true}
  - {op: max_pool, kernel: 2}
  - {op: avg_pool, kernel: 2, stride: 1}
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
