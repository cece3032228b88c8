- id: onnxruntime-ceil-mode-drops-window
  project: ONNX Runtime
  kind: wrong
  reason: >-
    In ceil mode a last window that starts beyond the input is dropped at every opset. ONNX's
    formula drops it only from opset 22 on, and MXNet and Paddle keep it.
  link: https://github.com/microsoft/onnxruntime/issues/15446
  example: onnxruntime-ceil-mode-drops-window
  versions: onnxruntime>=1.32,<1.33
  stage: engine
  when:
    targets: onnxruntime
    opset: "<22"
    node: {op: [max_pool, avg_pool], has: {ceil_mode: true}, geometry: empty_window}
  bound: {wrong: shape}

- id: onnxruntime-same-convolution-negative-padding
  project: ONNX Runtime
  kind: wrong
  reason: >-
    Where the stride is well above the kernel, the padding that SAME_UPPER needs comes out negative.
    It is not raised to zero, so the windows start inside the input.
  example: onnxruntime-same-convolution-negative-padding
  versions: onnxruntime>=1.32,<1.33
  stage: engine
  when:
    targets: onnxruntime
    frameworks: [tensorflow, paddle]
    node:
      op: [conv2d, depthwise_conv2d]
      has: {padding: same}
      lacks: {stride: 2}
      geometry: unread_cells
  bound: {wrong: values}
  onnx: {op: Conv, has: {auto_pad: SAME_UPPER}}
  workaround: State `pads` in the place of `auto_pad`.

- id: onnxruntime-gather-to-slice-backwards
  project: ONNX Runtime
  kind: error
  reason: >-
    The optimiser turns a Gather over a Range into a Slice with the same ends. A Range that counts
    down to -1, by which mx.onnx reverses an axis, then gives nothing.
  example: onnxruntime-gather-to-slice-backwards
  versions: onnxruntime>=1.32,<1.33
  stage: engine
  when: {targets: onnxruntime, frameworks: mxnet, dynamic: true, node: reverse}
  bound: {message: 'Input shape:\{[\d,]*\b0,'}

- id: onnxruntime-dilated-same-convolution
  project: ONNX Runtime
  kind: lack
  reason: >-
    A convolution with SAME padding and a dilation is refused when it is run.
  versions: onnxruntime>=1.32,<1.33
  stage: engine
  when:
    targets: onnxruntime
    dynamic: true
    node: {op: [conv2d, depthwise_conv2d], has: {padding: same}, lacks: {dilation: 1}}
  bound: {message: Dilation not supported for AutoPadType}
  workaround: State `pads` in the place of `auto_pad`.

- id: onnxruntime-shuffles-only-floats
  project: ONNX Runtime
  kind: lack
  reason: >-
    DepthToSpace and SpaceToDepth have no kernel for int32.
  versions: onnxruntime>=1.32,<1.33
  stage: build
  when: {targets: onnxruntime, node: {op: [depth_to_space, space_to_depth], dtype: int32}}
  bound: {message: Could not find an implementation for (DepthToSpace|SpaceToDepth)}
