"""Kinds of ONNX op. This module does not import onnx, which keeps collection quick."""

PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
"""The ops that run on tensor cores."""

MEASURES = frozenset({"Shape", "Size"})
"""The ops that read a tensor's shape, and not its values."""

MOVEMENT = MEASURES | frozenset(
    {"Cast", "Concat", "Dropout", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape"}
    | {"Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
"""The common ops that do no arithmetic."""

NO_ARITHMETIC = MOVEMENT | {"DepthToSpace", "GatherElements", "GatherND", "SpaceToDepth"}

QUANTISING = frozenset(
    {"QuantizeLinear", "TRT_FP8QuantizeLinear", "TRT_INT4QuantizeLinear"}
    | {"TRT_FP4DynamicQuantize", "TRT_MXFP8DynamicQuantize"}
)
"""ONNX's op, and those of TensorRT's own that NVIDIA's Model Optimizer writes."""

DEQUANTISING = frozenset(
    {"DequantizeLinear"} | {f"TRT_{kind}DequantizeLinear" for kind in ("FP8", "INT4", "MXFP8")}
)

QUANTISERS = QUANTISING | DEQUANTISING

RECURRENT = frozenset({"GRU", "LSTM", "RNN"})

MULTIPLYING = PRODUCTS | RECURRENT | {"Attention", "Einsum", "If", "Loop", "Scan"}
"""The ops that are products, or may hold some."""

RANDOM = frozenset(
    {f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")}
    | {"Bernoulli", "Multinomial"}
)

RESHAPES = frozenset({"Cast", "Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
"""The ops that leave every value in its place in memory."""

POINTWISE = frozenset(
    {"Abs", "Add", "BatchNormalization", "Celu", "Clip", "Div", "Elu", "Erf", "Exp", "Gelu"}
    | {"HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Max", "Min", "Mish", "Mul", "Neg", "PRelu"}
    | {"Pow", "Reciprocal", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Sqrt", "Sub"}
    | {"Sum", "Swish", "Tanh", "Where", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
)
"""The ops that a runtime can fuse into the kernel before them."""

JUMPS = frozenset(
    {"ArgMax", "ArgMin", "Ceil", "Floor", "NonMaxSuppression", "NonZero", "Round", "Sign", "TopK"}
)
"""The ops whose result may change altogether when an operand is rounded."""

FIRST_SIZE = dict.fromkeys(
    ("BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "Range"), 0
) | dict.fromkeys(("Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Tile", "TopK"), 1)
"""From this operand on, an op reads sizes, which TensorRT does not take as ordinary inputs."""
