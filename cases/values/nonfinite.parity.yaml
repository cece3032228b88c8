description: NaN and infinity through arithmetic and moves, where IEEE 754 settles the result.
profiles: nightly
inputs:
  x: {shape: [4, 8, 16], values: nonfinite}
  other: {shape: [4, 8, 16]}
graph:
  - {op: add, inputs: [x, other], name: add}
  - {op: multiply, inputs: [x, other], name: multiply}
  - {op: abs, inputs: [x], name: abs}
  - {op: negative, inputs: [x], name: negative}
  - {op: transpose, order: [2, 0, 1], inputs: [x], name: turned}
outputs: [add, multiply, abs, negative, turned]
precisions: [fp32, fp16]
examples: 1
