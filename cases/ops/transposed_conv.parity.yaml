description: A transposed convolution that doubles height and width.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 4, max: 33, example: 15}
  W: {min: 4, max: 33, example: 10}
inputs:
  x: {shape: [N, 16, H, W]}
graph:
  - {op: conv2d_transpose, filters: 8, kernel: 4, stride: 2, padding: 1, bias: true}
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
