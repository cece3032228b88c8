# Upstream bugs that are expected. docs/known-faults.md describes the fields.

- id: rtx-fp32-is-tf32
  reason: >-
    TensorRT-RTX cuts the operands of convolutions and matrix products to TF32 although the TF32
    flag is cleared.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when:
    targets: tensorrt
    precisions: fp32
    node: [conv2d, conv2d_transpose, depthwise_conv2d, dense, matmul]
  bound: {precision: tf32}

- id: rtx-int8-convolution
  reason: TensorRT-RTX's builder fails an internal check on any convolution with INT8 Q/DQ nodes.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when:
    targets: tensorrt
    precisions: int8
    node: [conv2d, conv2d_transpose, depthwise_conv2d]
  bound: {message: 'CHECK\(dtype == myelinTypeFloat'}
