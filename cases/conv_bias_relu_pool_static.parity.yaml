description: The same chain with a fixed shape, given weights and a squeeze that names no axes.
layout: NHWC
inputs:
  x: {shape: [100, 24, 24, 2], uniform: [0, 1]}
graph:
  - op: conv2d
    filters: 6
    kernel: 1
    stride: 2
    padding: same
    weights:
      weight: {axes: IO, values: [[1, 0.5, 4, 6, 0.5, 1], [1, 0.5, 1, 1, 0.5, 1]]}
  - {op: bias_add, weights: {bias: [4, 1.5, 2, 3, 5, 7]}}
  - {op: relu}
  - {op: identity}
  - {op: max_pool, kernel: 2, stride: 2}
  - {op: squeeze}
precisions: [fp32, tf32, fp16, bf16, int8, fp8]
allow_fallback:
  tf32: Two input channels are too few for tensor cores, and TF32 cannot be forced.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
