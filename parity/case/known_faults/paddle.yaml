- id: paddle-gpu-has-no-hopper-kernels
  project: PaddlePaddle
  kind: wrong
  reason: >-
    The wheel has kernels for sm_61 to sm_86 and no PTX. On a newer GPU they do not launch, Paddle
    does not notice, and each op outside an engine leaves its output unwritten.
  versions: paddlepaddle-gpu==2.6.2
  stage: engine
  when: {targets: paddle-trt, capability: ">=9.0", outside: true}
  bound: {max_abs: 50}

- id: paddle-log-softmax-clips
  project: PaddlePaddle
  kind: wrong
  reason: >-
    On the CPU, log_softmax clips each logit to 64 below the largest, so no result is much under
    -64.
  example: paddle-log-softmax-clips
  versions: paddlepaddle>=3.3,<3.4
  stage: native
  when: {frameworks: paddle, values: [large, fp16_limit, wide_integers], node: log_softmax}
  bound: {wrong: values}

- id: paddle2onnx-double-attributes
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    Paddle 3.3 stores some attributes as doubles, and Paddle2ONNX reads only floats. A leaky ReLU's
    slope, a group norm's epsilon and a pad's value, also inside `lrn`, become stray memory.
  example: paddle2onnx-double-attributes
  versions: paddlepaddle>=3.3,<3.4
  stage: export
  when:
    frameworks: paddle
    node:
      - {op: [leaky_relu, group_norm, lrn]}
      - {op: pad, lacks: {value: 0}}
  bound:
    wrong: [values, nonfinite]
    limit: 1.0e+39  # stray memory may hold any float32
  workaround: Export with PaddlePaddle 3.2.

- id: paddle2onnx-refuses-double-attributes
  project: Paddle2ONNX
  kind: error
  reason: Softplus and any `scale_factor` are refused, since Paddle 3.3 stores them as doubles.
  versions: paddlepaddle>=3.3,<3.4
  stage: export
  when:
    frameworks: paddle
    node:
      - {op: [softplus, upsample]}
      - {op: resize, lacks: {scale: null}}
  bound: {message: 'MUST be ir::FloatAttribute|Only support softplus with beta == 1'}
  workaround: Export with PaddlePaddle 3.2.

- id: paddle2onnx-stray-pad-value-overflows
  project: Paddle2ONNX
  kind: wrong
  reason: The stray pad value of `paddle2onnx-double-attributes` can be too large for FP16.
  versions: paddlepaddle>=3.3,<3.4
  stage: convert
  when: {frameworks: paddle, precisions: fp16, node: {op: pad, lacks: {value: 0}}}
  sometimes: true
  bound: {wrong: [values, nonfinite]}

- id: paddle2onnx-adaptive-pool-fixed-window
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    An adaptive pool, and so an area resize, is written as a pool with one window and stride. That
    is wrong for most sizes that do not divide the input's, and invalid for larger ones.
  example: paddle2onnx-adaptive-pool-fixed-window
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when:
    frameworks: paddle
    node:
      - {op: [adaptive_avg_pool, adaptive_max_pool], geometry: uneven_parts}
      - {op: resize, has: {mode: area}, geometry: uneven_parts}
  bound:
    wrong: values
    message: 'strides must only contain positive'

- id: paddle2onnx-average-pool-uneven-padding
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    Paddle's average pool counts no more padding after the input than there is before it. The export
    counts all of it.
  example: paddle2onnx-average-pool-uneven-padding
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when:
    frameworks: paddle
    node: {op: avg_pool, has: {count_padding: true}, geometry: uneven_padding}
  bound: {wrong: values}

- id: paddle2onnx-transposed-convolution-same
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    Paddle's SAME crops what a convolution of the input would pad. It is written as SAME_UPPER,
    which gives size times stride.
  example: paddle2onnx-transposed-convolution-same
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: conv2d_transpose, has: {padding: same}, lacks: {stride: 1}}}
  bound: {wrong: shape}

- id: paddle2onnx-drops-output-size
  project: Paddle2ONNX
  kind: wrong
  reason: A transposed convolution's `output_size` is left out of the export.
  example: paddle2onnx-drops-output-size
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: conv2d_transpose, lacks: {output_size: null}}}
  bound: {wrong: shape}

- id: paddle2onnx-approximate-gelu
  project: Paddle2ONNX
  kind: wrong
  reason: The approximate GELU is written as the exact one, which is up to 4.7e-4 away.
  example: paddle2onnx-approximate-gelu
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: gelu, has: {approximate: true}}}
  sometimes: true
  bound: {max_abs: 0.002}
  onnx: [Erf, Gelu]
  workaround: Use the exact GELU.

- id: paddle2onnx-resize-to-one
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    Paddle takes a single row or column from the start of the input. The export says `half_pixel`,
    which takes the middle, instead of `pytorch_half_pixel`.
  example: paddle2onnx-resize-to-one
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: resize, has: {coordinates: half_pixel, size: 1}}}
  bound: {wrong: values}

- id: paddle2onnx-integer-division-in-float
  project: Paddle2ONNX
  kind: wrong
  reason: Flooring division of integers is computed in float32, which cannot hold those above 2^24.
  example: paddle2onnx-integer-division-in-float
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, values: wide_integers, node: {op: floor_divide, dtype: int32}}
  bound: {max_abs: 8}

- id: paddle2onnx-mean-of-all-axes
  project: Paddle2ONNX
  kind: error
  reason: >-
    The exporter cannot read the empty list of axes of a mean over all of them, and aborts the
    process.
  example: paddle2onnx-mean-of-all-axes
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: reduce_mean, has: {axes: null}}}
  bound: {message: 'Can not get input .axis'}

- id: paddle2onnx-nhwc-convolution
  project: Paddle2ONNX
  kind: lack
  reason: An NHWC convolution is refused, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: [conv2d, depthwise_conv2d], has: {data_format: NHWC}}}
  bound: {message: 'Cannot support input with NHWC format'}

- id: paddle2onnx-dilated-same-convolution
  project: Paddle2ONNX
  kind: lack
  reason: A dilated convolution with SAME padding is refused, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when:
    frameworks: paddle
    node: {op: [conv2d, depthwise_conv2d], has: {padding: same}, lacks: {dilation: 1}}
  bound: {message: 'While dilations != 1, cannot support padding'}

- id: paddle2onnx-flip-open-axis
  project: Paddle2ONNX
  kind: lack
  reason: Reversing an axis of open size is refused, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, dynamic: true, node: reverse}
  bound: {message: 'must be fixed for flip operator'}

- id: paddle2onnx-pixel-unshuffle
  project: Paddle2ONNX
  kind: lack
  reason: There is no conversion for `pixel_unshuffle`, and the process is aborted.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: space_to_depth}
  bound: {message: 'Due to the unsupported operators'}

- id: paddle2onnx-sum-before-opset-13
  project: Paddle2ONNX
  kind: lack
  reason: A sum or an abs is refused before opset 13, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, opset: "<13", node: [reduce_sum, abs]}
  bound: {message: 'set the opset_version to 13'}

- id: paddle2onnx-dilated-same-transposed-convolution
  project: Paddle2ONNX
  kind: wrong
  reason: >-
    Under SAME, Paddle drops the dilation of a transposed convolution, and the export keeps it.
  example: paddle2onnx-dilated-same-transposed-convolution
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when:
    frameworks: paddle
    node: {op: conv2d_transpose, has: {padding: same}, lacks: {dilation: 1}}
  bound: {wrong: [values, shape]}

- id: paddle2onnx-adaptive-max-pool-static-only
  project: Paddle2ONNX
  kind: lack
  reason: >-
    An adaptive max pool is refused on a dynamic shape, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, dynamic: true, node: adaptive_max_pool}
  bound: {message: Adaptive only support static input shape}

- id: paddle2onnx-merges-twin-outputs
  project: Paddle2ONNX
  kind: error
  reason: >-
    Where a slice of everything is an output beside its operand, the export has only one of the two.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, node: {op: slice}}
  sometimes: true
  bound: {message: 'the export has .* of the model.s .* outputs'}

- id: paddle-static-tile-has-no-int8
  project: PaddlePaddle
  kind: lack
  reason: >-
    `tile` runs on int8 eagerly, but cannot be traced for export.
  versions: paddlepaddle>=3.3,<3.4
  stage: export
  when: {frameworks: paddle, node: {op: tile, dtype: int8}}
  bound: {message: 'tile must be .* but received .*int8'}

- id: paddle2onnx-split-of-open-axis
  project: Paddle2ONNX
  kind: lack
  reason: >-
    A split along an axis of open size is refused, by aborting the process.
  versions: paddle2onnx>=2.1,<2.2
  stage: export
  when: {frameworks: paddle, dynamic: true, node: split}
  sometimes: true
  bound: {message: target dimension is dynamic}
