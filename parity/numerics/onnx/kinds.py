"""Kinds of ONNX op. This module does not import onnx, which keeps collection quick."""

PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
"""The ops that run on tensor cores."""

MEASURES = frozenset({"Shape", "Size"})
"""The ops that read a tensor's shape, and not its values."""

MOVEMENT = MEASURES | frozenset(
    {"Cast", "Concat", "Dropout", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape"}
    | {"Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
"""The ops that do no arithmetic."""

QUANTISERS = frozenset({"QuantizeLinear", "DequantizeLinear"})
