description: A residual block that is wide enough for tensor cores.
vary:
  N: {min: 1, max: 4, example: 2}
  H: {min: 4, max: 24, example: 14}
inputs:
  x: {shape: [N, 32, H, 12]}
graph:
  - {op: conv2d, filters: 32, kernel: 3, padding: 1}
  - {op: batch_norm, epsilon: 1e-3}
  - {op: relu}
  - {op: conv2d, filters: 32, kernel: 3, padding: 1, bias: true, name: branch}
  - {op: add, inputs: [branch, x]}
  - {op: relu}
precisions: [fp32, tf32, fp16, bf16, int8, fp8]
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
