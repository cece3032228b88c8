description: Equal values in maxima, comparisons and positions, all exact in fp16.
inputs:
  x: {shape: [4, 8, 6, 10], values: ties}
graph:
  - {op: max_pool, kernel: 2, name: pooled}
  - {op: argmax, axis: 1, inputs: [x], name: first}
  - {op: reduce_max, axes: [1], keepdims: true, inputs: [x], name: peak}
  - {op: equal, inputs: [x, peak], name: at_peak}
  - {op: relu, inputs: [x], name: rectified}
outputs: [pooled, first, at_peak, rectified]
precisions: [fp32, fp16]
examples: 1
