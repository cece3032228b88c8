"""Runs in a worker: Paddle's activations and arithmetic."""

from __future__ import annotations

import paddle
from paddle.nn import functional

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering
from parity.frameworks.paddle.kernels import lacking

POINTWISE: dict[str, Lowering] = {
    "abs": lambda n, x: paddle.abs(x),
    "add": lambda n, a, b: a + b,
    "affine": lambda n, x: x * n.factor + n.offset,
    "cast": lambda n, x: paddle.cast(x, n.dtype),
    "ceil": lambda n, x: paddle.ceil(x),
    "clip": lambda n, x: paddle.clip(x, **changed(min=(n.min, None), max=(n.max, None))),
    "cos": lambda n, x: paddle.cos(x),
    "divide": lambda n, a, b: a / b,
    "elu": lambda n, x: functional.elu(x, **changed(alpha=(n.alpha, 1))),
    "equal": lambda n, a, b: paddle.equal(a, b),
    "erf": lambda n, x: paddle.erf(x),
    "exp": lambda n, x: paddle.exp(x),
    "floor": lambda n, x: paddle.floor(x),
    "floor_divide": lambda n, a, b: a // b,
    "gelu": lambda n, x: functional.gelu(x, **changed(approximate=(n.approximate, False))),
    "greater": lambda n, a, b: a > b,
    "hard_sigmoid": lambda n, x: functional.hardsigmoid(x),
    "hard_swish": lambda n, x: functional.hardswish(x),
    "identity": lambda n, x: paddle.assign(x),
    "leaky_relu": lambda n, x: functional.leaky_relu(x, **changed(negative_slope=(n.alpha, 0.01))),
    "less": lambda n, a, b: a < b,
    "log": lambda n, x: paddle.log(x),
    "maximum": lambda n, a, b: paddle.maximum(a, b),
    "minimum": lambda n, a, b: paddle.minimum(a, b),
    "mish": lambda n, x: functional.mish(x),
    "mod": lambda n, a, b: a % b,
    "multiply": lambda n, a, b: a * b,
    "negative": lambda n, x: -x,
    "power": lambda n, a, b: paddle.pow(a, b),
    "prelu": lambda n, x: functional.prelu(x, n.weight),
    "reciprocal": lambda n, x: paddle.reciprocal(x),
    "relu": lambda n, x: functional.relu(x),
    "relu6": lambda n, x: functional.relu6(x),
    "round": lambda n, x: paddle.round(x),
    "selu": lambda n, x: functional.selu(x),
    "sigmoid": lambda n, x: functional.sigmoid(x),
    "sign": lambda n, x: paddle.sign(x),
    "silu": lambda n, x: functional.silu(x),
    "sin": lambda n, x: paddle.sin(x),
    "softplus": lambda n, x: functional.softplus(x),
    "softsign": lambda n, x: functional.softsign(x),
    "sqrt": lambda n, x: paddle.sqrt(x),
    "square": lambda n, x: paddle.square(x),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: paddle.tanh(x),
    "where": lacking("where", ("int8",), lambda n, mask, a, b: paddle.where(mask, a, b)),
}
