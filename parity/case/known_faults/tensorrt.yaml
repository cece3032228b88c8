- id: rtx-fp32-is-tf32
  project: TensorRT-RTX
  kind: fallback
  reason: >-
    TensorRT-RTX cuts the operands of convolutions and matrix products to TF32 although the TF32
    flag is cleared.
  versions: tensorrt-rtx>=1.4,<1.7
  stage: engine
  when:
    targets: [tensorrt, torch-tensorrt]
    precisions: fp32
    node: [conv2d, conv2d_transpose, depthwise_conv2d, dense, matmul]
  bound: {precision: tf32}
  onnx: [Conv, ConvTranspose, Gemm, MatMul, Einsum, LSTM, GRU, RNN, Attention]
  workaround: Check `--precision tf32`, which is what this runtime computes.

- id: rtx-int8-convolution
  project: TensorRT-RTX
  kind: error
  reason: TensorRT-RTX's builder fails an internal check on any convolution with INT8 Q/DQ nodes.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when:
    targets: tensorrt
    precisions: int8
    node: [conv2d, conv2d_transpose, depthwise_conv2d]
  bound: {message: 'CHECK\(dtype == myelinTypeFloat'}
  onnx: [Conv, ConvTranspose]
  workaround: Use fp8, or TensorRT itself, or leave the convolutions unquantised.

- id: rtx-bf16-transposed-convolution
  project: TensorRT-RTX
  kind: error
  reason: TensorRT-RTX's builder cannot infer the type of a BF16 transposed convolution.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, precisions: bf16, node: conv2d_transpose}
  bound: {message: 'Could not infer output types for operation: +\d+: deconv'}
  onnx: ConvTranspose
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-bf16-average-pool-is-fp32
  project: TensorRT-RTX
  kind: fallback
  reason: TensorRT-RTX rounds to BF16 around an average pool, and runs the pool itself in FP32.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: bf16, node: avg_pool}
  bound: {message: layers ran in fp32}
  onnx: AveragePool
  workaround: The numbers are right, so `--allow-fallback` accepts them.

- id: rtx-fp8-transposed-convolution-is-tf32
  project: TensorRT-RTX
  kind: fallback
  reason: TensorRT-RTX dequantises the operands of an FP8 transposed convolution and runs it in TF32.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: fp8, node: conv2d_transpose}
  bound: {precision: tf32}
  onnx: ConvTranspose
  workaround: The numbers are right, so `--allow-fallback` accepts them.

- id: rtx-fp8-depthwise-crash
  project: TensorRT-RTX
  kind: error
  reason: An FP8 depthwise or grouped convolution builds, and crashes on Hopper when it is run.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when:
    targets: tensorrt
    precisions: fp8
    node: [depthwise_conv2d, {op: conv2d, lacks: {groups: 1}}]
  bound: {message: killed by SIGSEGV}
  onnx: Conv
  workaround: Leave the grouped convolutions unquantised, with `--keep-fp32`.

- id: tensorrt8-squeeze-axes-not-folded
  project: TensorRT
  kind: lack
  reason: >-
    paddle2onnx passes a Squeeze's axes through an Identity, and TensorRT 8's parser takes them
    only from an initializer. Paddle's LRN and reflecting pad hold such a squeeze too.
  versions: tensorrt>=8.5,<8.6.1
  stage: build
  when: {frameworks: paddle, targets: tensorrt, node: [squeeze, pad, lrn]}
  sometimes: true
  bound: {message: Squeeze axes input must be an initializer}
  workaround: Fold the graph's constants before building it.

- id: tensorrt8-top-k-not-folded
  project: TensorRT
  kind: lack
  reason: >-
    paddle2onnx computes a TopK's k from a constant, and TensorRT 8.5's parser takes it only from
    an initializer.
  versions: tensorrt>=8.5,<8.6
  stage: build
  when: {frameworks: paddle, targets: tensorrt, node: top_k}
  bound: {message: only supports input K as an initializer}
  workaround: Fold the graph's constants before building it.

- id: tensorrt8-calibrator-clips-fused-bias
  project: TensorRT
  kind: wrong
  reason: >-
    With a calibrator, a MatMul that is fused with its bias is rounded and clipped to the range that
    was calibrated before the bias. Paddle2ONNX exports dense layers as MatMul and Add.
  script: tensorrt/bias.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {frameworks: paddle, targets: tensorrt, precisions: int8, variants: calibrator, node: dense}
  sometimes: true
  bound: {wrong: values, limit: 0.05}
  onnx: MatMul

- id: tensorrt8-dynamic-reverse-sequence
  project: TensorRT
  kind: lack
  reason: >-
    The parser takes no ReverseSequence with an open batch size, and so refuses tf2onnx's export of
    `tf.reverse`.
  versions: tensorrt>=8.5,<8.6
  stage: build
  when: {frameworks: tensorflow, targets: tensorrt, dynamic: true, node: reverse}
  sometimes: true
  bound: {message: does not support dynamic ReverseSequence lengths}
  onnx: ReverseSequence
  workaround: Export with fixed sizes.

- id: tensorrt8-int8-depthwise-weights-stay-float
  project: TensorRT
  kind: fallback
  reason: >-
    An int8 depthwise convolution ignores its weights' Q/DQ nodes: the result is that of float32
    weights (to 3e-7, where the shapes are static).
  script: tensorrt/depthwise.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt, precisions: int8, node: depthwise_conv2d}
  sometimes: true
  bound: {wrong: values, limit: 0.01}

- id: rtx-bf16-hard-swish
  project: TensorRT-RTX
  kind: lack
  reason: The parser takes no BF16 input for HardSwish.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, precisions: bf16, node: hard_swish}
  bound: {message: 'INT8 input is supported for the HardSwish operator'}
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: tensorrt-half-pixel-nearest
  project: TensorRT-RTX
  kind: lack
  reason: >-
    The parser takes `tf_half_pixel_for_nn` only with `round_prefer_floor`, and so refuses tf2onnx's
    export of `tf.image.resize` to the nearest neighbour.
  link: https://github.com/onnx/tensorflow-onnx/issues/2168
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: build
  when:
    targets: tensorrt
    frameworks: tensorflow
    node: {op: resize, has: {mode: nearest, coordinates: half_pixel}}
  bound: {message: 'nearest mode in tf_half_pixel_for_nn'}
  workaround: Resize without half-pixel centres, or upsample by a whole factor.

- id: rtx-no-compress
  project: TensorRT-RTX
  kind: lack
  reason: The parser has no Compress, with which tf2onnx writes symmetric padding.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, frameworks: tensorflow, node: {op: pad, has: {mode: symmetric}}}
  bound: {message: 'operator: Compress .checkCompress.: UNSUPPORTED_NODE'}
  workaround: Pad by reflection, or build the border from slices.

- id: tensorrt-shape-padded-with-ones
  project: TensorRT-RTX
  kind: lack
  reason: >-
    A shape tensor can be padded only with zeros. mx.onnx pads one with ones, to reverse an axis or
    to transpose the operand of a `dot`.
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: build
  when:
    targets: tensorrt
    frameworks: mxnet
    node: [reverse, {op: matmul, has: {transpose_a: true}}, {op: matmul, has: {transpose_b: true}}]
  bound: {message: '_shape_8_dim|_data_8_dim\n.*isPartialWork'}

- id: tensorrt-ranking-needs-two-axes
  project: TensorRT-RTX
  kind: error
  reason: >-
    The parser refuses Softmax, LogSoftmax, ArgMax and ArgMin on a tensor with one axis.
  example: tensorrt-ranking-needs-two-axes
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: build
  when: {targets: tensorrt, node: {op: [softmax, log_softmax, argmax, argmin, top_k], rank: 1}}
  bound: {message: at least 2 dimensions are required}
  workaround: Add an axis of size 1 before the node, and drop it after.

- id: rtx-strided-dilated-transposed-convolution
  project: TensorRT-RTX
  kind: lack
  reason: >-
    The builder has no transposed convolution that is both strided and dilated.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, node: {op: conv2d_transpose, lacks: {stride: 1, dilation: 1}}}
  bound: {message: Strided & Dilated Deconv are currently not supported}
  workaround: Spread the kernel out with zeros, and drop the dilation.

- id: rtx-int8-constant
  project: TensorRT-RTX
  kind: lack
  reason: >-
    The builder takes an int8 constant only before a DequantizeLinear, and paddle2onnx copies an
    int8 tensor by adding one.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, frameworks: paddle, node: {op: identity, dtype: int8}}
  bound: {message: 'Quantized constant .* is only allowed before DQ'}

- id: rtx-bf16-mish
  project: TensorRT-RTX
  kind: lack
  reason: The parser takes no BF16 input for Mish.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, frameworks: pytorch, precisions: bf16, node: mish}
  bound: {message: FLOAT16 input is supported for the Mish operator}
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-bf16-lp-normalization
  project: TensorRT-RTX
  kind: lack
  reason: >-
    The parser takes no BF16 input for LpNormalization.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when: {targets: tensorrt, precisions: bf16, node: l2_normalize}
  bound: {message: Only float inputs/outputs supported in LpNormalization}
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: tensorrt-squeeze-needs-static-shape
  project: TensorRT
  kind: lack
  reason: >-
    The parser refuses a Squeeze without axes on a dynamic shape.
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6"]
  stage: build
  when: {targets: tensorrt, dynamic: true, node: {op: squeeze, has: {axes: null}}}
  bound: {message: Cannot infer squeeze dimensions from a dynamic shape}
  workaround: Name the axes to drop.

- id: tensorrt8-integer-exponent
  project: TensorRT
  kind: lack
  reason: >-
    The parser refuses a Pow with a float base and an integer exponent, by which mx.onnx squares.
  versions: tensorrt>=8.5,<8.6.1
  stage: build
  when: {targets: tensorrt, frameworks: mxnet, node: square}
  bound: {message: Elementwise layer does not support the given inputs}
  onnx: Pow
  workaround: Make the exponent a float.

- id: tensorrt8-mean-over-negative-axes
  project: TensorRT
  kind: error
  reason: >-
    mx.onnx computes the shape of some reductions' results with a ScatterND, which the parser cannot
    use for a shape.
  example: tensorrt8-mean-over-negative-axes
  versions: tensorrt>=8.5,<8.6.1
  stage: build
  when:
    targets: tensorrt
    frameworks: mxnet
    node: [reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum]
  sometimes: true
  bound:
    message: 'symbolicExecute.*Internal Error .node_of_(max|mean|min|prod|sum)|node_of_(max|mean|min|prod|sum)\d+\n.*isPartialWork'

- id: tensorrt8-missing-ops
  project: TensorRT
  kind: lack
  reason: The parser has no Mish. That of 8.5 has no LayerNormalization, IsInf or Compress either.
  versions: tensorrt>=8.5,<8.6.1
  stage: build
  when:
    targets: tensorrt
    node: [{op: [layer_norm, mish, logsumexp]}, {op: pad, has: {mode: symmetric}}]
  sometimes: true
  bound: {message: 'Plugin not found.*\n.*the op is (LayerNormalization|Mish|IsInf|Compress)'}
  workaround: Spell the op out. Below opset 17, the exporters do so for a layer norm.

- id: tensorrt8-where-broadcasts-open-size
  project: TensorRT
  kind: error
  reason: >-
    The builder finds no kernel for a choice by a mask if an operand is broadcast along an axis
    whose size is open.
  example: tensorrt8-where-broadcasts-open-size
  versions: tensorrt>=8.5,<8.6
  stage: build
  when: {targets: tensorrt, dynamic: true, node: where}
  sometimes: true
  bound: {message: Incompatible effective shapes}
  onnx: Where

- id: tensorrt8-grouped-transposed-convolution-stays-fp32
  project: TensorRT
  kind: fallback
  reason: With the FP16 flag, a dilated transposed convolution with a group for each channel runs in FP32.
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when:
    targets: tensorrt
    precisions: fp16
    node: {op: conv2d_transpose, lacks: {groups: 1, dilation: 1}}
  sometimes: true
  bound: {message: layers ran in fp32}
  onnx: ConvTranspose
  workaround: The numbers are right, so `--allow-fallback` accepts them.

- id: tensorrt8-some-layers-stay-fp32
  project: TensorRT
  kind: fallback
  reason: With the FP16 flag, the builder may still run an InstanceNormalization or a Where in FP32.
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt, precisions: fp16, node: [instance_norm, where]}
  sometimes: true
  bound: {message: (layers ran in|error matches) fp32}
  onnx: [InstanceNormalization, Where]
  workaround: The numbers are right, so `--allow-fallback` accepts them.

- id: tensorrt8-reverse-sequence-stays-fp32
  project: TensorRT
  kind: fallback
  reason: With the FP16 flag, tf2onnx's export of `tf.reverse`, a ReverseSequence, may run in FP32.
  versions: tensorrt>=8.6,<8.6.1
  stage: engine
  when: {frameworks: tensorflow, targets: tensorrt, precisions: fp16, node: reverse}
  sometimes: true
  bound: {message: (layers ran in|error matches) fp32}
  onnx: ReverseSequence
  workaround: The numbers are right, so `--allow-fallback` accepts them.

- id: rtx-ceil-mode-becomes-padding
  project: TensorRT-RTX
  kind: error
  reason: >-
    Where an average pool in ceil mode needs as many cells beyond the input as its kernel has, the
    parser refuses them as too much padding.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: build
  when:
    targets: tensorrt
    node: {op: avg_pool, has: {ceil_mode: true, count_padding: false}, geometry: empty_window}
  sometimes: true
  bound: {message: padding size is larger than or equal to the filter size}
  onnx: AveragePool
  workaround: Pad with a Pad node, and pool without ceil mode.
