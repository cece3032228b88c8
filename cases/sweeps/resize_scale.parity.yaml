description: Resizing by whole and broken factors.
profiles: nightly
vary:
  MODE: [linear, nearest]
  COORDINATES: [half_pixel, asymmetric]
  SCALE: [2, 1.5, 0.5]
sweep: all
inputs:
  x: {shape: [2, 3, 6, 7]}
graph:
  - {op: resize, mode: MODE, coordinates: COORDINATES, scale: SCALE}
precisions: [fp32, fp16]
examples: 0
