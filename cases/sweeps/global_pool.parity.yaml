description: Pooling over the whole image, down to a single cell.
vary:
  H: [7, 1]
  W: [12, 1]
sweep: all
inputs:
  x: {shape: [2, 8, H, W]}
graph:
  - {op: global_avg_pool, name: global_avg_pool}
  - {op: global_max_pool, inputs: [x], name: global_max_pool}
outputs: [global_avg_pool, global_max_pool]
precisions: [fp32, fp16]
examples: 0
