description: Convolution, batch norm and ReLU, added to a second convolution.
inputs:
  x: {shape: [1, 3, 32, 32]}
graph:
  - {op: conv2d, filters: 6, kernel: 3}
  - {op: batch_norm, epsilon: 1e-5}
  - {op: relu, name: left}
  - {op: conv2d, filters: 6, kernel: 3, inputs: [x], name: right}
  - {op: add, inputs: [left, right]}
precisions: [fp32, tf32, fp16, bf16, int8, fp8]
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
  paddle-trt-fp16: Paddle-TRT cannot force a precision, and here the builder finds FP32 faster.
  paddle-trt-int8: Paddle-TRT cannot force a precision, and here the builder finds FP32 faster.
coverage:
  paddle-trt: {engines: 1, outside: []}
variants:
  add_outside:
    targets: paddle-trt
    precisions: fp32
    builder: {exclude: elementwise_add, min_nodes: 1}
    coverage: {outside: [conv2d, elementwise_add]}
