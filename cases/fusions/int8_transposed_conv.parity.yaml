description: A transposed convolution with a scale for each output channel, which is not the first axis.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
  F: [32, 16]
sweep: all
inputs:
  x: {shape: [N, 32, 8, 6]}
graph:
  - {op: conv2d_transpose, filters: F, kernel: 4, stride: 2, padding: 1, bias: true}
  - {op: relu}
precisions: [fp32, int8]
examples: 0
allow_fallback:
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
