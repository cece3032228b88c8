description: Convolutions with bias, ReLU and max pooling, large enough for TF-TRT to choose fp16 and int8.
profiles: nightly
layout: NHWC
vary:
  N: {min: 1, max: 8, example: 8}
inputs:
  x: {shape: [N, 56, 56, 64]}
blocks:
  layer:
    graph:
      - {op: conv2d, filters: 64, kernel: 3, padding: same, gain: 1.4}
      - {op: bias_add}
      - {op: relu}
# TensorRT keeps the tensors at an engine's ends in floats, so one convolution would not do.
graph:
  - {block: layer, repeat: 3}
  - {op: max_pool, kernel: 2, stride: 2}
  - {block: layer, repeat: 3}
  - {op: max_pool, kernel: 2, stride: 2}
frameworks: tensorflow
precisions: [fp32, fp16, int8]
calibration: {batches: 4}
examples: 1
coverage:
  tftrt: {engines: 1, outside: []}
