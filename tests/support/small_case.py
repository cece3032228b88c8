"""A case that many tests start from."""

SMALL_CASE = """\
description: A small convolution.
vary:
  N: {min: 1, max: 4, example: 3}
  H: {min: 3, max: 12, example: 8}
inputs:
  x: {shape: [N, 2, H, 5]}
graph:
  - {op: conv2d, filters: 3, kernel: 3, padding: 1, bias: true}
  - {op: relu}
frameworks: mxnet
"""
