description: Mish far into saturation, where a naive exponential overflows.
profiles: nightly
inputs:
  x: {shape: [4, 256], values: large}
graph:
  - {op: mish}
precisions: [fp32, fp16]
allow_fallback:
  fp16: TensorRT-RTX runs a mish that stands alone in FP32.
examples: 1
