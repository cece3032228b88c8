- id: tensorflow-onednn-batch-norm-mish
  project: TensorFlow
  kind: error
  reason: >-
    With oneDNN, a batch norm that is followed by mish raises "Fusion is not implemented". parity
    turns oneDNN off, unless `TF_ENABLE_ONEDNN_OPTS` is set.
  versions: tensorflow>=2.22,<2.23
  stage: native
  when: {frameworks: tensorflow, node: mish}

- id: tf2onnx-exact-gelu
  project: tf2onnx
  kind: error
  reason: >-
    TensorFlow computes the exact GELU with Erfc, for which tf2onnx has no handler. It logs that,
    and writes an invalid model without raising.
  example: tf2onnx-exact-gelu
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, node: {op: gelu, has: {approximate: false}}}
  bound: {message: 'No Op registered for Erfc'}
  workaround: Use the approximate GELU, or write it with `tf.math.erf`.

- id: tf2onnx-integer-division-truncates
  project: tf2onnx
  kind: wrong
  reason: >-
    FloorDiv and FloorMod of integers are written with ONNX's Div, which rounds towards zero. They
    are wrong wherever the signs differ.
  example: tf2onnx-integer-division-truncates
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, node: {op: [floor_divide, mod], dtype: int32}}
  bound: {wrong: values}

- id: tf2onnx-area-resize-is-nearest
  project: tf2onnx
  kind: wrong
  reason: >-
    Every resize that is neither bilinear nor bicubic is written as nearest, and so is ResizeArea.
  example: tf2onnx-area-resize-is-nearest
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, node: {op: resize, has: {mode: area}}}
  bound: {wrong: values}
  onnx: {op: Resize, has: {mode: nearest}}
  workaround: Shrink with an average pool, or resize bilinearly.

- id: tf2onnx-legacy-cubic-coefficient
  project: tf2onnx
  kind: wrong
  reason: >-
    A bicubic resize is always written with the coefficient -0.5 and `exclude_outside`. Without
    half-pixel centres TensorFlow uses -0.75, and repeats the border.
  example: tf2onnx-legacy-cubic-coefficient
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when:
    frameworks: tensorflow
    node: {op: resize, has: {mode: cubic}, lacks: {coordinates: half_pixel}}
  bound: {wrong: values}
  onnx: {op: Resize, has: {mode: cubic}}
  workaround: Resize bilinearly.

- id: tf2onnx-resize-scale-rounds-down
  project: tf2onnx
  kind: wrong
  reason: >-
    On a fixed shape a resize's size is written as a float32 scale. Where that is rounded down, as
    5/3 is, ONNX's shape inference finds one row too few. With one channel that shape goes into a
    Reshape, which then fails.
  example: tf2onnx-resize-scale-rounds-down
  versions: tf2onnx>=1.17,<1.18
  stage: [export, build, engine]
  when: {frameworks: tensorflow, node: resize}
  sometimes: true
  bound:
    message: >-
      by the opset.s formulas|reshape changes volume|cannot be reshaped to the requested|Dimension
      could not be inferred

- id: tf2onnx-transposed-convolution-negative-pads
  project: tf2onnx
  kind: error
  reason: >-
    A transposed convolution whose result is larger than its windows cover is written with negative
    `pads`, which ONNX forbids, instead of `output_padding`.
  example: tf2onnx-transposed-convolution-negative-pads
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when:
    frameworks: tensorflow
    node:
      - {op: conv2d_transpose, lacks: {output_padding: 0}}
      - {op: conv2d_transpose, lacks: {output_size: null}}
      - {op: conv2d_transpose, has: {padding: same}, lacks: {stride: 1}}
  bound: {message: 'pads must not contain negative values'}

- id: tensorflow-cubic-weights-from-a-table
  project: TensorFlow
  kind: wrong
  reason: >-
    A bicubic resize reads its weights from a table of 1,024 steps, which no ONNX Resize can state.
    The export is off by about a thousandth of the values.
  example: tensorflow-cubic-weights-from-a-table
  versions: tensorflow>=2.22,<2.23
  stage: export
  when: {frameworks: tensorflow, node: {op: resize, has: {mode: cubic, coordinates: half_pixel}}}
  bound: {max_abs: 0.01}
  onnx: {op: Resize, has: {mode: cubic}}
  workaround: Resize bilinearly.

- id: tf2onnx-second-bias
  project: tf2onnx
  kind: error
  reason: >-
    A bias that is added to a convolution with a bias is folded in as a fourth input of Conv, which
    is invalid.
  example: tf2onnx-second-bias
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when:
    frameworks: tensorflow
    node: {op: [conv2d, depthwise_conv2d, conv2d_transpose, bias_add], before: bias_add}
  sometimes: true
  bound: {message: 'has input size 4 not in range'}

- id: tf2onnx-squeeze-of-unknown-rank
  project: tf2onnx
  kind: error
  reason: >-
    A squeeze without axes on a dynamic shape gives an output of unknown rank, which ONNX's checker
    refuses.
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, dynamic: true, node: {op: squeeze, has: {axes: null}}}
  bound: {message: "Field 'shape' of 'type' is required"}

- id: tf2onnx-empty-ellipsis
  project: tf2onnx
  kind: error
  reason: >-
    A strided slice whose ellipsis stands for no axis is exported with an axis listed twice.
  example: tf2onnx-empty-ellipsis
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, node: slice}
  sometimes: true
  bound: {message: 'Axis .* is referred to more than once'}

- id: tf2onnx-transpose-past-a-square
  project: tf2onnx
  kind: wrong
  reason: >-
    Where a tensor is multiplied by itself and is an output too, the transposes between the layouts
    are moved wrongly, and it comes out in the other layout.
  example: tf2onnx-transpose-past-a-square
  versions: tf2onnx>=1.17,<1.18
  stage: export
  when: {frameworks: tensorflow, node: [square, multiply]}
