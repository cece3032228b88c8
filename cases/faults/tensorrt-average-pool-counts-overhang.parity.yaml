description: An average pool whose last window overhangs the input.
profiles: nightly
inputs:
  x: {shape: [1, 1, 4, 5]}
graph:
  - {op: avg_pool, kernel: 4, stride: 2, ceil_mode: true, count_padding: true}
frameworks: mxnet
targets: tensorrt
precisions: fp32
examples: 0
