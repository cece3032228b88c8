description: Flooring division of integers, by divisors of either sign.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 6, 7], dtype: int32}
  up: {shape: [6, 7], dtype: int32, uniform: [1, 9]}
  down: {shape: [7], dtype: int32, uniform: [-9, -1]}
graph:
  - {op: floor_divide, inputs: [a, up], name: by_positive}
  - {op: floor_divide, inputs: [a, down], name: by_negative}
outputs: [by_positive, by_negative]
precisions: fp32
examples: 0
