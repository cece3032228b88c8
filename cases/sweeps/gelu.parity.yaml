description: GELU, exact and with tanh.
vary:
  N: [2, 1]
  APPROXIMATE: [false, true]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: gelu, approximate: APPROXIMATE}
precisions: [fp32, fp16]
allow_fallback:
  fp16: TensorRT-RTX runs a GELU that stands alone in FP32.
examples: 0
