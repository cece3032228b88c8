# Faults that ONNX's node tests show. Only those that a case meets too have a bound.

- id: tensorrt-ceil-mode-keeps-last-window
  project: TensorRT
  kind: wrong
  reason: >-
    A pool in ceil mode keeps a last window that starts in the padding, although opset 22 drops it.
    ONNX's test is `maxpool_2d_ceil_output_size_reduce_by_one`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: [MaxPool, AveragePool], has: {ceil_mode: 1}}
  workaround: Write the pool with explicit padding and without ceil mode.

- id: tensorrt-lp-pool-drops-abs
  project: TensorRT
  kind: wrong
  reason: >-
    An Lp pool with an odd `p` sums the values' powers without taking their magnitudes. ONNX's test
    is `globallppool_3d`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: [GlobalLpPool, LpPool]
  workaround: Put an Abs before it.

- id: tensorrt-recurrent-layout-ignored
  project: TensorRT
  kind: wrong
  reason: >-
    An LSTM, GRU or RNN with `layout=1` takes the batch for the sequence. ONNX's test is
    `lstm_batchwise`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: [LSTM, GRU, RNN], has: {layout: 1}}
  workaround: Transpose the input, and use the default layout.

- id: tensorrt-space-to-depth-mode-ignored
  project: TensorRT
  kind: wrong
  reason: >-
    SpaceToDepth ignores the mode `CRD` of opset 28. ONNX's test is `spacetodepth_crd_mode_example`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: SpaceToDepth, has: {mode: CRD}}
  workaround: Write it as a Reshape, a Transpose and a Reshape.

- id: rtx-attention-ignores-key-lengths
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A causal Attention with `nonpad_kv_seqlen` does not align its query with the last valid key.
    ONNX's test is `attention_4d_gqa_causal_nonpad_decode`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: Attention, has: {is_causal: 1}}
  workaround: Give the mask as `attn_mask`.

- id: rtx-int8-clip-takes-missing-bound-for-zero
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    An INT8 Clip without an upper bound takes it for 0. ONNX's test is `clip_default_int8_min`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt}
  workaround: Give it both bounds.

- id: rtx-hamming-window-old-coefficients
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    HammingWindow keeps the coefficients of earlier opsets, and ignores `alpha` and `beta`, at opset
    29. ONNX's test is `hammingwindow`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt}
  onnx: HammingWindow
  workaround: Store the window as a constant.

- id: tensorrt-trilu-default-is-lower
  project: TensorRT
  kind: wrong
  reason: >-
    A Trilu without `upper` keeps the lower triangle, where the default is the upper one. ONNX's
    test is `triu`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: Trilu
  workaround: State `upper` on the node.

- id: tensorrt-mean-variance-epsilon-ignored
  project: TensorRT
  kind: wrong
  reason: >-
    MeanVarianceNormalization ignores `epsilon`. ONNX's test is `mvn_epsilon`.
  script: tensorrt/run.py
  versions: ["tensorrt-rtx>=1.6,<1.7", "tensorrt>=8.5,<8.6.1"]
  stage: engine
  when: {targets: tensorrt}
  onnx: MeanVarianceNormalization
  workaround: Write it as single ops.

- id: rtx-wrap-after-negative-pads
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    A Pad that crops one side and wraps the other wraps round the values that it should have
    cropped. ONNX's test is `negative_pad_wrap`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: Pad, has: {mode: wrap}}
  workaround: Crop with a Slice first.

- id: rtx-fp16-logsumexp-sum-overflows
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    An FP16 ReduceLogSumExp over more than 65,504 values gives infinity. ONNX's test is
    `reduce_log_sum_exp_float16_large_sum`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt, precisions: fp16}
  workaround: Keep the node in fp32 with `--keep-fp32`.

- id: rtx-gru-hangs
  project: TensorRT-RTX
  kind: error
  reason: >-
    Creating a context did not end for any of three GRUs that return every step. ONNX's test is
    `gru_batchwise`.
  script: tensorrt/run.py
  versions: tensorrt-rtx>=1.6,<1.7
  stage: engine
  when: {targets: tensorrt}
  onnx: GRU

- id: tensorrt8-int8-division-rounds
  project: TensorRT
  kind: wrong
  reason: >-
    A Div of INT8 integers rounds to the nearest, where it should truncate. ONNX's test is
    `div_int8`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  workaround: Cast the operands to int32.

- id: tensorrt8-grid-sample-is-nearest
  project: TensorRT
  kind: wrong
  reason: >-
    GridSample takes the modes `linear` and `cubic` of opset 20 for `nearest`. ONNX's test is
    `gridsample_bilinear`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  onnx: GridSample
  workaround: Export at opset 16 or 17.

- id: tensorrt8-grid-sample-of-a-volume
  project: TensorRT
  kind: error
  reason: >-
    The parser crashes on a GridSample of a volume. ONNX's test is
    `gridsample_volumetric_nearest_align_corners_0`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: build
  when: {targets: tensorrt}
  onnx: GridSample

- id: tensorrt8-fp16-instance-norm-overflows
  project: TensorRT
  kind: wrong
  reason: >-
    An FP16 InstanceNormalization gives zeros for large values. ONNX's test is
    `instancenorm_float16_large_values`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6
  stage: engine
  when: {targets: tensorrt, precisions: fp16}
  onnx: InstanceNormalization
  workaround: Give it float32 operands.

- id: tensorrt8-lp-pool-ignores-dilations
  project: TensorRT
  kind: wrong
  reason: >-
    LpPool ignores the `dilations` of opset 18. ONNX's test is `lppool_2d_dilations`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  onnx: LpPool

- id: tensorrt8-nms-sorts-across-classes
  project: TensorRT
  kind: wrong
  reason: >-
    NonMaxSuppression orders its rows by score, where ONNX's test has them by class. ONNX's test is
    `nonmaxsuppression_two_classes`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  onnx: NonMaxSuppression
  workaround: "If the order does not matter, compare that output with `order: any`."

- id: tensorrt8-reduction-ignores-axes-input
  project: TensorRT
  kind: wrong
  reason: >-
    At opset 18, every reduction but ReduceSum ignores its input `axes`, and reduces all of them.
    ONNX's test is `reduce_mean_keepdims_example`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: [build, engine]
  when:
    targets: tensorrt
    opset: ">=18"
    node:
      - op: [reduce_max, reduce_mean, reduce_min, reduce_prod, global_avg_pool, global_max_pool]
      - op: [l2_normalize, layer_norm, group_norm]
      - {op: resize, has: {mode: area}}
  sometimes: true
  bound:
    wrong: [values, shape]
    # A later node meets the wrong shape.
    message: >-
      Kernel weight dimension failed to broadcast|reshape changes volume|at least 1 dimensions are
      required for input
  onnx: [ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin,
    ReduceProd, ReduceSumSquare]
  workaround: Export at opset 17.

- id: tensorrt8-resize-ignores-antialias
  project: TensorRT
  kind: wrong
  reason: >-
    Resize ignores `antialias`. ONNX's test is `resize_downsample_sizes_linear_antialias`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  onnx: {op: Resize, has: {antialias: 1}}

- id: tensorrt8-scatter-ignores-reduction
  project: TensorRT
  kind: wrong
  reason: >-
    ScatterElements and ScatterND ignore `reduction`, and overwrite. ONNX's test is `scatternd_add`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  onnx: [ScatterElements, ScatterND]

- id: tensorrt8-shape-ignores-start-and-end
  project: TensorRT
  kind: wrong
  reason: >-
    Shape ignores `start` and `end`, by which PyTorch's exports read an open size. The parser may
    then crash. ONNX's test is `shape_start_1`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: [build, engine]
  when:
    targets: tensorrt
    frameworks: pytorch
    dynamic: true
    node: [reshape, l2_normalize, global_avg_pool]
  sometimes: true
  bound:  # a later node meets all the sizes in the place of one
    message: "x.nbDims == y.nbDims failed|intInterval.cpp::max|\
      node_div: dimensions not compatible|Static dimension mismatch"
  onnx: {op: Shape, has: {start: 0}}
  workaround: Take the whole shape, and slice it.

- id: tensorrt8-uneven-split
  project: TensorRT
  kind: wrong
  reason: >-
    A Split by `num_outputs` into uneven parts gives them the wrong sizes. ONNX's test is
    `split_1d_uneven_split_opset18`.
  script: tensorrt/run.py
  versions: tensorrt>=8.5,<8.6.1
  stage: engine
  when: {targets: tensorrt}
  workaround: State the sizes in its input `split`.
