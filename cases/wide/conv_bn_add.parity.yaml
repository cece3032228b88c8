description: Two added convolutions, wide enough for Paddle-TRT to choose fp16 and int8.
inputs:
  x: {shape: [4, 256, 28, 28]}
graph:
  - {op: conv2d, filters: 256, kernel: 3}
  - {op: batch_norm, epsilon: 1e-5}
  - {op: relu, name: left}
  - {op: conv2d, filters: 256, kernel: 3, inputs: [x], name: right}
  - {op: add, inputs: [left, right]}
profiles: nightly
frameworks: paddle
examples: 1
precisions: [fp32, fp16, int8]
coverage:
  paddle-trt: {engines: 1, outside: []}
