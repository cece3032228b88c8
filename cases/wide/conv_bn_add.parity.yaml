description: Convolutions, batch norms and a sum, large enough for Paddle-TRT to choose fp16 and int8.
profiles: nightly
inputs:
  x: {shape: [8, 64, 56, 56]}
blocks:
  layer:
    graph:
      - {op: conv2d, filters: 64, kernel: 3, padding: 1, gain: 1.4}
      - {op: batch_norm, epsilon: 1e-5}
      - {op: relu}
# TensorRT keeps the tensors at an engine's ends in floats, so one convolution would not do.
graph:
  - {block: layer, name: first}
  - {block: layer, repeat: 2, name: left}
  - {op: conv2d, filters: 64, kernel: 3, padding: 1, inputs: [first], name: right}
  - {op: add, inputs: [left, right]}
  - {block: layer, repeat: 2}
frameworks: paddle
precisions: [fp32, fp16, int8]
calibration: {batches: 4}
examples: 1
coverage:
  paddle-trt: {engines: 1, outside: []}
