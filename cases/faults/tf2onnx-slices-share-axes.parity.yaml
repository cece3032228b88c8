description: A whole slice beside one that steps backwards.
profiles: nightly
inputs:
  x: {shape: [1, 1]}
  other: {shape: [1, 1]}
graph:
  - {op: slice, name: whole}
  - {op: slice, axis: -2, step: -1, inputs: [other], name: backwards}
outputs: [whole, backwards]
frameworks: tensorflow
targets: onnxruntime
precisions: fp32
examples: 0
