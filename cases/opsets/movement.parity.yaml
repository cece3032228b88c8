description: Squeeze, split, pad and clip, whose attributes became inputs.
profiles: nightly
vary:
  OPSET: [17, 10, 11, 13, 18]
sweep: all
opset: OPSET
inputs:
  x: {shape: [2, 4, 5, 6]}
graph:
  - {op: expand_dims, axis: 1}
  - {op: squeeze, axes: [1], name: squeezed}
  - {op: split, axis: 1, index: 1, inputs: [x], name: part}
  - {op: pad, pads: [1, 0, 2, 1], inputs: [x], name: padded}
  - {op: clip, min: -0.5, max: 1, inputs: [x], name: clipped}
outputs: [squeezed, part, padded, clipped]
frameworks: [tensorflow, paddle]
precisions: fp32
examples: 0
