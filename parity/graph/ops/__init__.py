"""The ops. Defining a subclass of :class:`Op` with an ``op`` name registers it."""

from parity.graph.ops.base import OPS, Op
from parity.graph.ops.convolution import Conv2d, Conv2dTranspose, DepthwiseConv2d
from parity.graph.ops.elementwise import (
    Add,
    Identity,
    LeakyRelu,
    Mish,
    Multiply,
    Relu,
    Sigmoid,
    Softmax,
    Subtract,
    Tanh,
)
from parity.graph.ops.linear import Dense, MatMul
from parity.graph.ops.movement import Concat, Flatten, Gather, Reshape, Squeeze, Transpose
from parity.graph.ops.normalisation import BatchNorm, BiasAdd
from parity.graph.ops.padding import Pad
from parity.graph.ops.pooling import AvgPool, GlobalAvgPool, MaxPool
from parity.graph.ops.ranking import ArgMax, TopK
from parity.graph.ops.resampling import Upsample

__all__ = [
    "OPS",
    "Add",
    "ArgMax",
    "AvgPool",
    "BatchNorm",
    "BiasAdd",
    "Concat",
    "Conv2d",
    "Conv2dTranspose",
    "Dense",
    "DepthwiseConv2d",
    "Flatten",
    "Gather",
    "GlobalAvgPool",
    "Identity",
    "LeakyRelu",
    "MatMul",
    "MaxPool",
    "Mish",
    "Multiply",
    "Op",
    "Pad",
    "Relu",
    "Reshape",
    "Sigmoid",
    "Softmax",
    "Squeeze",
    "Subtract",
    "Tanh",
    "TopK",
    "Transpose",
    "Upsample",
]
