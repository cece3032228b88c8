description: Softplus.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: softplus}
precisions: [fp32, fp16]
allow_fallback:
  fp16: TensorRT-RTX runs a softplus that stands alone in FP32.
examples: 0
