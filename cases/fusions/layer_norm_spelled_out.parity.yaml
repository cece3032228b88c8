description: Layer norm from single ops, which builders recognise and replace.
profiles: nightly
vary:
  N: {min: 1, max: 4, example: 2}
inputs:
  x: {shape: [N, 16, 128]}
graph:
  - {op: reduce_mean, axes: [-1], keepdims: true, name: mean}
  - {op: subtract, inputs: [x, mean], name: centred}
  - {op: square}
  - {op: reduce_mean, axes: [-1], keepdims: true}
  - {op: affine, offset: 0.01}
  - {op: sqrt, name: deviation}
  - {op: divide, inputs: [centred, deviation]}
  - {op: dense, units: 64, bias: true}
precisions: [fp32, fp16, bf16]
examples: 2
