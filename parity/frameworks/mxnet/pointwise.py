"""Runs in a worker: MXNet's activations and arithmetic. A bool is a float32 mask."""

from __future__ import annotations

import math
from typing import Any

from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


def _activation(kind: str) -> Lowering:
    return lambda n, x: sym.Activation(x, act_type=kind)


def _comparison(function: Any) -> Lowering:
    def lowering(n: Any, a: Any, b: Any) -> Any:
        mask = function(a, b)
        return mask if n.dtypes[0] == "float32" else sym.cast(mask, dtype="float32")

    return lowering


def _cast(n: Any, x: Any) -> Any:
    y = sym.cast(x, dtype=n.dtype)
    return sym.cast(y, dtype="float32") if n.dtype == "bool" else y


def _clip(n: Any, x: Any) -> Any:
    if n.max is None:
        return sym.maximum(x, n.min)
    return sym.minimum(x, n.max) if n.min is None else sym.clip(x, n.min, n.max)


def _floor_divide(n: Any, a: Any, b: Any) -> Any:
    if n.dtypes[0] != "float32":
        raise UnsupportedError("MXNet's division of integers rounds towards zero")
    return sym.floor(sym.broadcast_div(a, b))


def _gelu(n: Any, x: Any) -> Any:
    if n.approximate:  # as in GluonNLP
        return 0.5 * x * (1 + sym.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return sym.LeakyReLU(x, act_type="gelu")


def _slope(n: Any) -> dict[str, Any]:
    return changed(slope=(n.alpha, 0.25))


def _where(n: Any, condition: Any, a: Any, b: Any) -> Any:
    if n.broadcasts:
        raise UnsupportedError("MXNet's where does not broadcast")
    return sym.where(condition, a, b)


POINTWISE: dict[str, Lowering] = {
    "abs": lambda n, x: sym.abs(x),
    "add": lambda n, a, b: sym.broadcast_add(a, b),
    "affine": lambda n, x: x * n.factor + n.offset,
    "cast": _cast,
    "ceil": lambda n, x: sym.ceil(x),
    "clip": _clip,
    "cos": lambda n, x: sym.cos(x),
    "divide": lambda n, a, b: sym.broadcast_div(a, b),
    "elu": lambda n, x: sym.LeakyReLU(x, act_type="elu", **_slope(n)),
    "equal": _comparison(sym.broadcast_equal),
    "erf": lambda n, x: sym.erf(x),
    "exp": lambda n, x: sym.exp(x),
    "floor": lambda n, x: sym.floor(x),
    "floor_divide": _floor_divide,
    "gelu": _gelu,
    "greater": _comparison(sym.broadcast_greater),
    "hard_sigmoid": lambda n, x: sym.hard_sigmoid(x),
    "hard_swish": lambda n, x: x * (sym.clip(x + 3, 0, 6) / 6),
    "identity": lambda n, x: sym.identity(x),
    "leaky_relu": lambda n, x: sym.LeakyReLU(x, **_slope(n)),
    "less": _comparison(sym.broadcast_lesser),
    "log": lambda n, x: sym.log(x),
    "maximum": lambda n, a, b: sym.broadcast_maximum(a, b),
    "minimum": lambda n, a, b: sym.broadcast_minimum(a, b),
    "mish": lambda n, x: x * sym.tanh(sym.Activation(x, act_type="softrelu")),
    "mod": lambda n, a, b: sym.broadcast_mod(a, b),
    "multiply": lambda n, a, b: sym.broadcast_mul(a, b),
    "negative": lambda n, x: sym.negative(x),
    "power": lambda n, a, b: sym.broadcast_power(a, b),
    "prelu": lambda n, x: sym.LeakyReLU(x, n.weight, act_type="prelu"),
    "reciprocal": lambda n, x: sym.reciprocal(x),
    "relu": _activation("relu"),
    "relu6": lambda n, x: sym.clip(x, 0, 6),
    "round": lambda n, x: sym.round(x),
    "selu": lambda n, x: sym.LeakyReLU(x, act_type="selu"),
    "sigmoid": _activation("sigmoid"),
    "sign": lambda n, x: sym.sign(x),
    "silu": lambda n, x: x * sym.sigmoid(x),
    "sin": lambda n, x: sym.sin(x),
    "softplus": _activation("softrelu"),
    "softsign": _activation("softsign"),
    "sqrt": lambda n, x: sym.sqrt(x),
    "square": lambda n, x: sym.square(x),
    "subtract": lambda n, a, b: sym.broadcast_sub(a, b),
    "tanh": _activation("tanh"),
    "where": _where,
}
