- id: torch-tensorrt-dense-later-rows
  project: TensorRT-RTX
  kind: wrong
  reason: >-
    After a batch of one, an engine of two dense layers may compute only the first row of larger
    batches. It depends on when its specialised kernels are ready.
  script: pytorch/later_rows.py
  versions: tensorrt-rtx>=1.4,<1.5
  stage: engine
  when:  # The bound would take zeros too, so the other cases with dense layers are not excused.
    cases: [cases/ops/dense.parity.yaml, ops/dense.parity.yaml]  # in a checkout, and installed
    targets: torch-tensorrt
    vary: {N: {min: 2, max: 96}}
  sometimes: true
  bound: {wrong: values, limit: 2}
  workaround: Run batches of one in an engine of their own.

# Faults of the dynamo exporter with onnxscript 0.7.2. No op of a case shows them, so none has a bound.

- id: torch-export-index-add-overwrites
  project: PyTorch
  kind: wrong
  reason: >-
    An `index_add` whose indices cover the whole axis is written as the added values alone.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-drops-divisor-override
  project: PyTorch
  kind: wrong
  reason: >-
    An average pool's `divisor_override` is ignored.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-batch-norm-in-training
  project: PyTorch
  kind: wrong
  reason: >-
    A batch norm with `training=True` is written with the stored statistics, not the batch's.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-scatter-mean-overwrites
  project: PyTorch
  kind: wrong
  reason: >-
    `scatter_reduce` with `mean` is written as a scatter that takes no mean.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-attention-masked-row
  project: PyTorch
  kind: wrong
  reason: >-
    Where a boolean mask hides every key, attention gives zeros. The export gives other values.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-attention-negative-scale
  project: PyTorch
  kind: wrong
  reason: >-
    Attention with a negative `scale` gives NaN.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-logaddexp-overflows
  project: PyTorch
  kind: wrong
  reason: >-
    `logaddexp` is written without subtracting the maximum, so it is infinite for large magnitudes.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-small-results-cancel
  project: PyTorch
  kind: wrong
  reason: >-
    `log1p`, `expm1` and `erfc` are written with a sum or difference of 1, which loses small
    results.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-logsigmoid-underflows
  project: PyTorch
  kind: wrong
  reason: >-
    `logsigmoid` is written as the logarithm of a sigmoid, which is minus infinity far below 0.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-atan2-of-zero
  project: PyTorch
  kind: wrong
  reason: >-
    `atan2(0, x)` of a negative x is minus pi, and should be pi.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-signbit-of-zero
  project: PyTorch
  kind: wrong
  reason: >-
    `signbit` is written as a comparison, so it is false for a negative zero.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-floor-of-rounded-quotient
  project: PyTorch
  kind: wrong
  reason: >-
    `floor_divide` and `remainder` of floats take the floor of the rounded quotient, so 1 // 0.1 is
    10 and not 9.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-integer-division-in-float
  project: PyTorch
  kind: wrong
  reason: >-
    `div` of integers with a `rounding_mode` is computed in float32, which is wrong for large ones.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-logcumsumexp-underflows
  project: PyTorch
  kind: wrong
  reason: >-
    `logcumsumexp` subtracts the whole row's maximum, so small early terms give minus infinity.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-baddbmm-reads-unused-input
  project: PyTorch
  kind: wrong
  reason: >-
    With `beta=0`, `baddbmm` ignores its first input. The export multiplies it by 0, so its NaN and
    infinity spread.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-argmax-drops-axes
  project: PyTorch
  kind: wrong
  reason: >-
    `argmax` without an axis keeps one axis under `keepdim`, and should keep all.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-vector-norm-drops-axes
  project: PyTorch
  kind: wrong
  reason: >-
    `vector_norm` without an axis ignores `keepdim`.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-drops-label-smoothing
  project: PyTorch
  kind: wrong
  reason: >-
    `cross_entropy`'s `label_smoothing` is ignored.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-squeeze-of-a-longer-axis
  project: PyTorch
  kind: error
  reason: >-
    PyTorch leaves an axis alone that is longer than 1. The export squeezes it, and is invalid.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-amax-needs-an-axis
  project: PyTorch
  kind: error
  reason: >-
    `amax`, `amin` and `aminmax` without an axis raise an error in the exporter.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-diagonal-scatter-asserts
  project: PyTorch
  kind: error
  reason: >-
    `diagonal_scatter` fails an assertion in the exporter.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-repeat-interleave-output-size
  project: PyTorch
  kind: error
  reason: >-
    `repeat_interleave` with `output_size` raises a TypeError in the exporter.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-hamming-window-constants
  project: PyTorch
  kind: wrong
  reason: >-
    `hamming_window` is written as ONNX's op, which has 25/46 where PyTorch has 0.54.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-diagonal-spreads-infinity
  project: PyTorch
  kind: wrong
  reason: >-
    `diagonal` is written as a masked sum, so an infinity off the diagonal makes it NaN.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-any-over-no-axes
  project: PyTorch
  kind: wrong
  reason: >-
    `any` with an empty list of axes reduces none in PyTorch, and all in the export.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-heaviside-of-nan
  project: PyTorch
  kind: wrong
  reason: >-
    `heaviside` of NaN is 0 in PyTorch, and 1 in the export.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-scatter-add-larger-source
  project: PyTorch
  kind: error
  reason: >-
    `scatter_add` may have a source that is larger than its index. The export does not cut it, and
    does not run.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export

- id: torch-export-negates-unsigned
  project: PyTorch
  kind: error
  reason: >-
    The negative of uint8 values is written as a Neg, which takes no such type, so the export is
    invalid.
  script: pytorch/export.py
  versions: torch>=2.13,<2.14
  stage: export
