description: The best class and the best three, where near ties may fall either way.
vary:
  N: {min: 1, max: 256, example: 128}
inputs:
  x: {shape: [N, 64]}
graph:
  - {op: dense, units: 32, bias: true, name: scores}
  - {op: argmax, name: best}
  - {op: top_k, k: 3, inputs: [scores], name: three}
outputs: [scores, best, three]
compare:
  best: {ties: true}
  three: {ties: true}
allow_fallback:
  tf32: TF32 cannot be forced, and on layers this small the builder often finds FP32 faster.
  int8-calibrator: TensorRT 8.5 may drop the constraint when it fuses this layer, and run it in FP32.
