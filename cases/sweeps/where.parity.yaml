description: A choice by a mask, with and without broadcasting.
profiles: nightly
vary:
  R: [4, 1]
sweep: all
inputs:
  a: {shape: [2, 4, 5], values: ties}
  b: {shape: [2, 4, 5], values: ties}
  other: {shape: [2, R, 5]}
graph:
  - {op: greater, inputs: [a, b], name: mask}
  - {op: where, inputs: [mask, a, other]}
precisions: [fp32, fp16]
examples: 0
