description: Softmax of logits whose exponentials overflow float32.
profiles: nightly
inputs:
  x: {shape: [16, 64], values: large}
graph:
  - {op: softmax}
precisions: fp32
examples: 1
