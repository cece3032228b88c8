description: Clipping from below, from above and from both sides.
profiles: nightly
vary:
  N: [2, 1]
  LOW: [-1.5, 0]
  HIGH: [0.25, 6]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7], scale: 3}
graph:
  - {op: clip, min: LOW, max: HIGH, name: both}
  - {op: clip, min: LOW, inputs: [x], name: below}
  - {op: clip, max: HIGH, inputs: [x], name: above}
outputs: [both, below, above]
precisions: [fp32, fp16]
examples: 0
