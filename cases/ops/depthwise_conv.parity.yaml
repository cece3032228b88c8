description: A depthwise convolution with a bias, at several kernel sizes.
vary:
  N: {min: 1, max: 5, example: 3}
  H: {min: 4, max: 33, example: 15}
  K: [3, 5]
inputs:
  x: {shape: [N, 16, H, 10]}
graph:
  - {op: depthwise_conv2d, kernel: K, padding: same, bias: true}
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
