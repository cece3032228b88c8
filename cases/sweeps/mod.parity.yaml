description: Remainders of floats, by divisors of either sign.
profiles: nightly
vary:
  N: [2, 1]
sweep: all
inputs:
  a: {shape: [N, 6, 7], values: ties}
  up: {shape: [6, 7], uniform: [1, 4], whole: true}
  down: {shape: [7], uniform: [-4, -1], whole: true}
graph:
  - {op: mod, inputs: [a, up], name: by_positive}
  - {op: mod, inputs: [a, down], name: by_negative}
outputs: [by_positive, by_negative]
precisions: fp32
examples: 0
