description: A choice by a mask, with an operand that may be broadcast.
profiles: nightly
vary:
  R: [4, 1]
inputs:
  a: {shape: [2, 4, 5]}
  b: {shape: [2, R, 5]}
graph:
  - {op: greater, inputs: [a, b], name: mask}
  - {op: where, inputs: [mask, a, b]}
frameworks: tensorflow
targets: tensorrt
precisions: fp32
examples: 0
