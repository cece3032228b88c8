description: Nearest resizing to a size, by how positions are counted.
profiles: nightly
vary:
  COORDINATES: [half_pixel, asymmetric, align_corners]
  SIZE: [[12, 14], [9, 10], [4, 3]]
sweep: all
inputs:
  x: {shape: [2, 3, 6, 7]}
graph:
  - {op: resize, mode: nearest, coordinates: COORDINATES, size: SIZE}
precisions: [fp32, fp16]
examples: 0
