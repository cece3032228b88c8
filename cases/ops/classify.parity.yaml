description: The best class and the best three, where near ties may fall either way.
vary:
  N: {min: 1, max: 256, example: 128}
inputs:
  x: {shape: [N, 64]}
graph:
  - {op: dense, units: 32, bias: true, name: scores}
  - {op: argmax, name: best}
  - {op: top_k, k: 3, inputs: [scores], name: three}
outputs: [scores, best, three]
compare:
  best: {ties: true}
  three: {ties: true}
