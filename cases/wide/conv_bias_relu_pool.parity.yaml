description: Convolution, bias, ReLU and max pooling, wide enough for TF-TRT to choose fp16 and int8.
layout: NHWC
vary:
  N: {min: 1, max: 16, example: 8}
inputs:
  x: {shape: [N, 28, 28, 256]}
graph:
  - {op: conv2d, filters: 512, kernel: 3, padding: same}
  - {op: bias_add}
  - {op: relu}
  - {op: identity}
  - {op: max_pool, kernel: 2, stride: 2}
profiles: nightly
frameworks: tensorflow
examples: 1
precisions: [fp32, fp16, int8]
coverage:
  tftrt: {engines: 1, outside: []}
