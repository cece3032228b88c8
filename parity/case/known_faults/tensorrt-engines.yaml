# The faults of TensorRT that show only when an engine runs, and so need a GPU.

- id: tensorrt-average-pool-counts-overhang
  project: TensorRT
  kind: wrong
  reason: >-
    In ceil mode with counted padding, the cells that a last window has beyond the padding are
    counted too, so its mean comes out too small.
  link: https://github.com/NVIDIA/TensorRT/issues/779
  example: tensorrt-average-pool-counts-overhang
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when:
    targets: tensorrt
    node: {op: avg_pool, has: {ceil_mode: true, count_padding: true}, geometry: overhang}
  bound: {wrong: values}
  onnx: {op: AveragePool, has: {ceil_mode: 1, count_include_pad: 1}}
  workaround: Choose an input size or padding with which the last window ends inside the padding.

- id: rtx-softmax-of-softmax
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A softmax along the last axis that is followed by one along another axis is right only at the
    first position of the last axis. Elsewhere the result is uniform.
  example: rtx-softmax-of-softmax
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, node: softmax}

- id: rtx-twin-output-unwritten
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    Where two outputs are the same product, each behind a reshape or transpose that changes nothing,
    one of them is never written.
  example: rtx-twin-output-unwritten
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, node: {op: dense, shared: true}}

- id: rtx-padded-convolution-into-pool
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A strided convolution between two Pad nodes, followed by a max pool, gives zero where the
    maximum is positive.
  example: rtx-padded-convolution-into-pool
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, frameworks: mxnet, node: max_pool}

- id: rtx-log-softmax-underflows
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    LogSoftmax gives minus infinity where the softmax itself underflows, although its logarithm
    fits.
  example: rtx-log-softmax-underflows
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, values: [large, fp16_limit, wide_integers], node: log_softmax}
  bound: {wrong: [nonfinite, values]}
  onnx: LogSoftmax
  workaround: Write it as `x - max - log(sum(exp(x - max)))`.

- id: rtx-fp16-log-softmax-tail
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    Short of the underflow in `rtx-log-softmax-underflows`, an FP16 LogSoftmax loses digits below
    about -13.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: fp16, node: log_softmax}
  sometimes: true
  bound: {max_abs: 0.7}
  onnx: LogSoftmax
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-logsumexp-overflows
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    ReduceLogSumExp gives infinity where an exponential overflows, although the result fits.
  example: rtx-logsumexp-overflows
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when:
    targets: tensorrt
    frameworks: paddle
    values: [large, fp16_limit, wide_integers]
    node: logsumexp
  bound: {wrong: nonfinite}
  onnx: ReduceLogSumExp
  workaround: Subtract the maximum before it, and add that back after it.

- id: tensorrt8-fp32-tanh-is-approximate
  project: TensorRT
  kind: wrong
  reason: >-
    In FP32, tanh and sigmoid are off by up to 8e-6, some 100 times their rounding error, and SiLU,
    Mish and GELU's tanh form with them.
  example: tensorrt8-fp32-tanh-is-approximate
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt, precisions: [fp32, tf32], node: [tanh, sigmoid, silu, mish, gelu]}
  sometimes: true
  bound: {max_abs: 3e-5}
  onnx: [Tanh, Sigmoid]
  workaround: If an error of 1e-5 does no harm, give a plain `--atol` and `--rtol`.

- id: tensorrt8-int8-cast-rounds
  project: TensorRT
  kind: wrong
  reason: A Cast of floats to INT8 rounds to the nearest, where it should truncate.
  example: tensorrt8-int8-cast-rounds
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt, node: {op: cast, has: {dtype: int8}, dtype: float32}}
  bound: {max_abs: 1}

- id: tensorrt8-int32-loses-digits
  project: TensorRT
  kind: wrong
  reason: >-
    The sums, maxima and remainders of INT32 values beyond 2²⁴ are off, as if they were computed in
    FP32.
  example: tensorrt8-int32-loses-digits
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when:
    targets: tensorrt
    values: wide_integers
    node: {op: [reduce_sum, reduce_max, mod], dtype: int32}
  sometimes: true
  bound: {max_abs: 64}

- id: tensorrt8-fp16-resize-by-one
  project: TensorRT
  kind: wrong
  reason: >-
    An FP16 Resize by a scale of 1, with an open size, mixes up its values if the builder picks the
    format HWC8 for it.
  script: tensorrt/resize.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt, precisions: fp16, dynamic: true, node: {op: upsample, has: {factor: 1}}}
  sometimes: true
  bound: {wrong: values}
  onnx: Resize
  workaround: Drop the node, which does nothing, or build for a fixed size.

- id: rtx-selu-default-constants
  project: TensorRT
  kind: wrong
  reason: >-
    A Selu without attributes is off by up to 4e-5 of its value, as if its constants were cut to
    1.6732 and 1.0507.
  example: rtx-selu-default-constants
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when:
    targets: tensorrt
    frameworks: [tensorflow, mxnet, pytorch]
    precisions: [fp32, tf32]
    node: selu
  bound: {max_abs: 2e-3}
  onnx: Selu
  workaround: State `alpha` and `gamma` on the node.

- id: rtx-fp16-elu-bias
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    In FP16, Selu, and Elu with an alpha other than 1, come out too small by up to 0.3%.
  example: rtx-fp16-elu-bias
  versions: ["tensorrt-rtx>=1.4,<1.5", "tensorrt-rtx>=1.6,<1.7"]
  stage: engine
  when:
    targets: [tensorrt, torch-tensorrt]
    precisions: fp16
    node: [selu, {op: elu, lacks: {alpha: 1}}]
  bound: {precision: bf16}
  onnx: [Elu, Selu]
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-resize-scale-loses-digits
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    Resize samples as if its scales were rounded to six decimals. With a scale of 2/3, the nearest
    neighbour is then taken from the row before.
  example: rtx-resize-scale-loses-digits
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when:
    targets: tensorrt
    frameworks: tensorflow
    dynamic: false
    node:
      - {op: resize, has: {mode: nearest, coordinates: asymmetric}}
      - {op: resize, has: {mode: area}}
  bound: {wrong: values}
  onnx: {op: Resize, has: {mode: nearest}}
  workaround: Give the Resize `sizes` in the place of `scales`.

- id: rtx-linear-resize-is-slightly-off
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    Through `rtx-resize-scale-loses-digits`, linear resizing is off by some 1e-5.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when:
    targets: tensorrt
    frameworks: tensorflow
    precisions: [fp32, tf32]
    node: {op: resize, has: {mode: linear}}
  bound: {max_abs: 1e-4}
  onnx: {op: Resize, has: {mode: linear}}
  workaround: Give the Resize `sizes` in the place of `scales`.

- id: rtx-squeeze-with-empty-axes
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A Squeeze whose list of axes is empty, as paddle2onnx writes it, drops no axis. ONNX Runtime
    drops all of size 1.
  example: rtx-squeeze-with-empty-axes
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, frameworks: paddle, node: {op: squeeze, has: {axes: null}}}
  sometimes: true
  bound: {wrong: shape}
  onnx: Squeeze
  workaround: Name the axes to drop.

- id: rtx-grouped-transposed-convolution-does-not-run
  project: TensorRT-RTX
  kind: error
  reason: >-
    A grouped transposed convolution with output padding and a dynamic batch builds, and then finds
    no kernel when it is run on Hopper.
  example: rtx-grouped-transposed-convolution-does-not-run
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, dynamic: true, node: {op: conv2d_transpose, lacks: {groups: 1}}}
  sometimes: true
  bound: {message: No valid engine configs for ConvBwdData}
  onnx: ConvTranspose
  workaround: Build for a fixed batch.

- id: rtx-fp16-l2-norm-overflows
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    LpNormalization squares in FP16, so it gives zeros for values above 256.
  link: https://github.com/NVIDIA/TensorRT/issues/1954
  example: rtx-fp16-l2-norm-overflows
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt, precisions: fp16, values: [large, fp16_limit], node: l2_normalize}
  bound: {wrong: values}
  onnx: LpNormalization
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-bf16-clip-takes-missing-bound-for-zero
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A BF16 Clip takes a bound with an empty name, as in `Clip(x, min, "")`, for 0. PyTorch's older
    exporter writes `normalize` that way.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: bf16}
  onnx: Clip
  workaround: Keep the node in fp32 with `--keep-fp32`, or give it both bounds.

- id: rtx-int8-sum-overflows-fp16
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    An INT8 matrix product with an FP16 result is wrong where its integer sum passes 65,504, although
    the scaled value fits. Model Optimizer writes such graphs by default.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: int8}
  onnx: [MatMul, Gemm]

- id: rtx-tf32-shortcut-races
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    While other processes use the GPU, a float32 convolution that adds a second one's result, as at a
    ResNet's shortcut, is grossly wrong in some runs. The engine has one stream.
  script: tensorrt/shortcut.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: [fp32, tf32], node: add}
  sometimes: true
  bound: {race: true}
  onnx: Conv
  workaround: Give the engine the GPU to itself, or use fp16.

- id: rtx-fp8-attention-with-constant-queries
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A fused FP8 attention with constant queries and a computed mask, as in DETR's first decoder
    layer, gives the next quantised product wrong values.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: fp8}
  workaround: Fold the mask into a constant, or make the attention's result an output.

- id: rtx-fp8-quantiser-does-not-saturate
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    After a transposed convolution and a ReLU, a value beyond an FP8 quantiser's range becomes NaN,
    where it should saturate.
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: fp8, node: conv2d_transpose}
  onnx: ConvTranspose
  workaround: Calibrate on data that reaches the largest values, or leave the next layer unquantised.

- id: spelled-out-norms-overflow-fp16
  project: TensorRT
  kind: lack
  reason: >-
    The exporters write these norms as single ops, whose squares overflow FP16 although the result
    fits. `parity check` names the nodes to keep in FP32.
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: convert
  when:
    targets: tensorrt
    precisions: fp16
    values: [large, fp16_limit]
    node: [l2_normalize, layer_norm]
  bound: {wrong: [values, nonfinite]}

- id: paddle-empty-window-is-nan
  project: PaddlePaddle
  kind: wrong
  reason: >-
    In ceil mode, Paddle's mean of a window that misses the input is NaN. ONNX does not say what it
    is, and TensorRT gives 0.
  versions: paddlepaddle>=3.3,<3.4
  stage: engine
  when:
    targets: tensorrt
    frameworks: paddle
    node: {op: avg_pool, has: {ceil_mode: true}, geometry: empty_window}
  bound: {wrong: nonfinite}
