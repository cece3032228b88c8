description: Two fully connected layers.
vary:
  N: {min: 1, max: 96, example: 32}
inputs:
  x: {shape: [N, 256]}
graph:
  - {op: dense, units: 128, bias: true}
  - {op: relu}
  - {op: dense, units: 48, bias: true}
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
