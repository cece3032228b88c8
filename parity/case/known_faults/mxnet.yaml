- id: mxnet-fused-dense-read-twice
  project: MXNet
  kind: wrong
  reason: >-
    The MKLDNN backend fuses a FullyConnected or a convolution with an activation although its own
    result is needed too. The other reader then gets the activated values, or loses its own
    activation.
  example: mxnet-fused-dense-read-twice
  versions: mxnet>=1.9,<2
  stage: native
  when:
    frameworks: mxnet
    node:
      op: [dense, conv2d, depthwise_conv2d]
      shared: true
      before: [relu, relu6, leaky_relu, sigmoid, tanh, softplus, gelu, square, exp, abs]
  bound: {wrong: values}

- id: mxnet-softplus-tail
  project: MXNet
  kind: wrong
  reason: >-
    MKLDNN's softrelu is off by up to 1e-5 for negative inputs, and can be negative itself. Mish
    multiplies that by the input.
  example: mxnet-softplus-tail
  versions: mxnet>=1.9,<2
  stage: native
  when: {frameworks: mxnet, values: large, node: [softplus, mish]}
  bound: {max_abs: 0.002}

- id: mxnet-export-ignores-fix-gamma
  project: MXNet
  kind: wrong
  reason: >-
    BatchNorm ignores its stored gamma under `fix_gamma`, which is the default. The export applies
    it.
  example: mxnet-export-ignores-fix-gamma
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: batch_norm, has: {fix_gamma: true}}}
  bound: {wrong: values}
  onnx: BatchNormalization
  workaround: Set the stored gamma to ones before exporting.

- id: mxnet-export-count-include-pad-none
  project: MXNet
  kind: wrong
  reason: >-
    An average pool counts its padding if `count_include_pad` is None. The exporter compares the
    attribute with 'True', and so leaves the padding out.
  example: mxnet-export-count-include-pad-none
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: avg_pool, has: {count_padding: null}, lacks: {padding: 0}}}
  bound: {wrong: values}
  onnx: AveragePool
  workaround: State `count_include_pad=True`.

- id: mxnet-export-lrn-offset
  project: MXNet
  kind: wrong
  reason: LRN's `knorm` defaults to 2, but the exporter assumes 1.
  example: mxnet-export-lrn-offset
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: lrn, has: {offset: 2}}}
  bound: {wrong: values}
  onnx: LRN
  workaround: State `knorm`.

- id: mxnet-export-drops-l2-epsilon
  project: MXNet
  kind: wrong
  reason: L2Normalization is written as LpNormalization, which has no epsilon.
  example: mxnet-export-drops-l2-epsilon
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: l2_normalize, lacks: {epsilon: 1e-12}}}
  bound: {max_abs: 1}

- id: mxnet-export-prelu-axis
  project: MXNet
  kind: wrong
  reason: >-
    PReLU's slopes are written as a vector, which ONNX broadcasts along the width and not the
    channels. Unless the two are equal, the model is invalid.
  example: mxnet-export-prelu-axis
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: prelu, rank: 4}}
  bound:
    wrong: values
    message: 'slope of shape .* does not broadcast'

- id: mxnet-export-always-aligns-corners
  project: MXNet
  kind: wrong
  reason: BilinearResize2D is written with aligned corners, whatever its `align_corners`.
  example: mxnet-export-always-aligns-corners
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: resize, has: {mode: linear, coordinates: half_pixel}}}
  bound: {wrong: values}
  onnx: {op: Resize, has: {mode: linear}}
  workaround: Set `coordinate_transformation_mode` to `half_pixel` in the export.

- id: mxnet-export-full-sum-drops-axes
  project: MXNet
  kind: wrong
  reason: A sum over all axes is reshaped to [1], even with `keepdims`.
  example: mxnet-export-full-sum-drops-axes
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: reduce_sum, has: {axes: null, keepdims: true}}}
  bound: {message: 'has shape \[1\]'}

- id: mxnet-export-deconvolution-no-bias
  project: MXNet
  kind: error
  reason: >-
    Deconvolution's `no_bias` defaults to true, but the exporter assumes false, and asserts that
    there is a bias.
  example: mxnet-export-deconvolution-no-bias
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: conv2d_transpose, has: {bias: false}}}
  bound: {message: 'Deconvolution takes 3 input'}

- id: mxnet-export-missing-ops
  project: MXNet
  kind: lack
  reason: >-
    The exporter has no conversion for `broadcast_maximum`, `cumsum`, `erf`, `GroupNorm`, `round` or
    `sign`.
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: [maximum, cumsum, erf, group_norm, round, sign]}
  bound:
    message: 'registered for op type (broadcast_maximum|_np_cumsum|erf|GroupNorm|round|sign) '

- id: mxnet-export-adaptive-pool
  project: MXNet
  kind: lack
  reason: Adaptive average pooling is exported only to a size of 1.
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: adaptive_avg_pool, lacks: {size: 1}}}
  bound: {message: 'output_size != 1 +not yet implemented'}

- id: mxnet-export-target-shape
  project: MXNet
  kind: lack
  reason: A Deconvolution with a `target_shape` is not exported.
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: conv2d_transpose, lacks: {output_size: null}}}
  bound: {message: 'does not support target_shape'}

- id: mxnet-export-l2-modes
  project: MXNet
  kind: lack
  reason: L2Normalization is exported only in its channel mode.
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: l2_normalize}
  bound: {message: 'supports channel mode only'}

- id: mxnet-export-negative-step
  project: MXNet
  kind: lack
  reason: A slice with a negative step is not exported.
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: slice, lacks: {step: 1}}}
  bound: {message: 'does not support negative steps'}

- id: mxnet-two-copies-of-an-input
  project: MXNet
  kind: error
  reason: >-
    A symbol that copies its input twice in a row cannot be bound: a check on the number of
    arguments fails.
  example: mxnet-two-copies-of-an-input
  versions: mxnet>=1.9,<2
  stage: native
  when: {frameworks: mxnet, node: {op: identity, before: identity}}
  bound: {message: 'arg_names.size.. == in_args_map.size'}

- id: mxnet-export-constant-name-twice
  project: MXNet
  kind: error
  reason: >-
    A softmax that feeds a transposed operand of a batched product is exported with two constants of
    one name.
  example: mxnet-export-constant-name-twice
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: softmax, before: matmul}}
  sometimes: true
  bound: {message: initializer name is not unique}

- id: mxnet-export-many-parts
  project: MXNet
  kind: error
  reason: >-
    Reading part 100 of a split into 128 raises an IndexError, and part 10 of 16 as an output gives
    a model without outputs.
  example: mxnet-export-many-parts
  versions: mxnet>=1.9,<2
  stage: export
  when: {frameworks: mxnet, node: {op: split, lacks: {index: 0}}}
  sometimes: true
  bound: {message: 'IndexError: list index out of range|it has no graph'}
