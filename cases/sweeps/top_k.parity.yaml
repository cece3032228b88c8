description: The best one, few and all positions.
profiles: nightly
vary:
  N: [3, 1]
  K: [3, 1, 12]
sweep: all
inputs:
  x: {shape: [N, 4, 12]}
graph:
  - {op: top_k, k: K}
precisions: fp32
examples: 0
