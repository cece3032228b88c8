description: A softmax as the transposed operand of a product.
profiles: nightly
inputs:
  x: {shape: [1, 2, 3, 4]}
  values: {shape: [1, 2, 3, 5]}
graph:
  - {op: softmax, name: weights}
  - {op: matmul, transpose_a: true, inputs: [weights, values]}
frameworks: mxnet
targets: onnxruntime
precisions: fp32
examples: 0
