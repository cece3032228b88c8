description: Every fourth channel of an int8 tensor, bit for bit.
inputs:
  x: {shape: [1, 7, 7, 16], dtype: int8}
graph:
  - {op: gather, indices: [0, 4, 8, 12], axis: 3}
targets: [onnxruntime, tensorrt, litert]
precisions: [fp32, int8]
tolerances: {fp32: exact, int8: exact}
