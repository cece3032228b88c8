description: Smooth functions of one input.
vary:
  N: [2, 1]
sweep: all
inputs:
  x: {shape: [N, 3, 5, 7]}
  positive: {shape: [N, 3, 5, 7], uniform: [0.05, 9]}
graph:
  - {op: abs, name: abs}
  - {op: negative, inputs: [x], name: negative}
  - {op: square, inputs: [x], name: square}
  - {op: exp, inputs: [x], name: exp}
  - {op: sin, inputs: [x], name: sin}
  - {op: cos, inputs: [x], name: cos}
  - {op: identity, inputs: [x], name: identity}
  - {op: log, inputs: [positive], name: log}
  - {op: sqrt, inputs: [positive], name: sqrt}
  - {op: reciprocal, inputs: [positive], name: reciprocal}
outputs: [abs, negative, square, exp, sin, cos, identity, log, sqrt, reciprocal]
precisions: [fp32, fp16]
examples: 0
