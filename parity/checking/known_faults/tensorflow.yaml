- id: tensorflow-onednn-batch-norm-mish
  project: TensorFlow
  kind: error
  reason: >-
    With oneDNN, a batch norm that is followed by mish raises "Fusion is not implemented". parity
    turns oneDNN off, unless `TF_ENABLE_ONEDNN_OPTS` is set.
  versions: tensorflow>=2.22,<2.23
  stage: native
  when: {frameworks: tensorflow, node: mish}
