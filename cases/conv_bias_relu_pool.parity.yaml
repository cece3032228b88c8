description: A strided convolution, bias, ReLU and max pooling, on varied shapes.
layout: NHWC
vary:
  N: {min: 1, max: 100, example: 100}
  H: {min: 3, max: 48, example: 24}
  W: {min: 3, max: 48, example: 24}
inputs:
  x: {shape: [N, H, W, 2]}
graph:
  - {op: conv2d, filters: 6, kernel: 1, stride: 2, padding: same}
  - {op: bias_add}
  - {op: relu}
  - {op: identity}
  - {op: max_pool, kernel: 2, stride: 2, name: pooled}
  - {op: global_avg_pool}
  - {op: squeeze, axes: [1, 2], name: squeezed}
outputs: [pooled, squeezed]
precisions: [fp32, tf32, fp16, bf16, int8, fp8]
allow_fallback:
  tf32: Two input channels are too few for tensor cores, and TF32 cannot be forced.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
  tftrt-fp16: TF-TRT cannot force a precision, and on two channels the builder finds FP32 faster.
  tftrt-int8: TF-TRT cannot force a precision, and on two channels the builder finds FP32 faster.
coverage:
  tftrt: {engines: 1}
