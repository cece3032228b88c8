"""Runs in a worker: TensorFlow's activations and arithmetic."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


def _clip(n: Any, x: Any) -> Any:
    if n.max is None:
        return tf.maximum(x, n.min)
    return tf.minimum(x, n.max) if n.min is None else tf.clip_by_value(x, n.min, n.max)


def _elu(n: Any, x: Any) -> Any:
    y = tf.nn.elu(x)
    return y if n.alpha == 1 else tf.where(x > 0, y, n.alpha * y)  # as in Keras


def _hard_sigmoid(n: Any, x: Any) -> Any:
    return tf.nn.relu6(x + 3.0) / 6.0  # as in Keras


def _prelu(n: Any, x: Any) -> Any:
    return tf.nn.relu(x) + -n.weight * tf.nn.relu(-x)  # as in Keras


POINTWISE: dict[str, Lowering] = {
    "abs": lambda n, x: tf.abs(x),
    "add": lambda n, a, b: a + b,
    "affine": lambda n, x: x * n.factor + n.offset,
    "cast": lambda n, x: tf.cast(x, n.dtype),
    "ceil": lambda n, x: tf.math.ceil(x),
    "clip": _clip,
    "cos": lambda n, x: tf.cos(x),
    "divide": lambda n, a, b: a / b,
    "elu": _elu,
    "equal": lambda n, a, b: tf.equal(a, b),
    "erf": lambda n, x: tf.math.erf(x),
    "exp": lambda n, x: tf.exp(x),
    "floor": lambda n, x: tf.floor(x),
    "floor_divide": lambda n, a, b: a // b,
    "gelu": lambda n, x: tf.nn.gelu(x, **changed(approximate=(n.approximate, False))),
    "greater": lambda n, a, b: a > b,
    "hard_sigmoid": _hard_sigmoid,
    "hard_swish": lambda n, x: x * _hard_sigmoid(n, x),
    "identity": lambda n, x: tf.identity(x),
    "leaky_relu": lambda n, x: tf.nn.leaky_relu(x, **changed(alpha=(n.alpha, 0.2))),
    "less": lambda n, a, b: a < b,
    "log": lambda n, x: tf.math.log(x),
    "maximum": lambda n, a, b: tf.maximum(a, b),
    "minimum": lambda n, a, b: tf.minimum(a, b),
    "mish": lambda n, x: x * tf.tanh(tf.nn.softplus(x)),
    "mod": lambda n, a, b: a % b,
    "multiply": lambda n, a, b: a * b,
    "negative": lambda n, x: -x,
    "power": lambda n, a, b: tf.pow(a, b),
    "prelu": _prelu,
    "reciprocal": lambda n, x: tf.math.reciprocal(x),
    "relu": lambda n, x: tf.nn.relu(x),
    "relu6": lambda n, x: tf.nn.relu6(x),
    "round": lambda n, x: tf.round(x),
    "selu": lambda n, x: tf.nn.selu(x),
    "sigmoid": lambda n, x: tf.sigmoid(x),
    "sign": lambda n, x: tf.sign(x),
    "silu": lambda n, x: tf.nn.silu(x),
    "sin": lambda n, x: tf.sin(x),
    "softplus": lambda n, x: tf.nn.softplus(x),
    "softsign": lambda n, x: tf.nn.softsign(x),
    "sqrt": lambda n, x: tf.sqrt(x),
    "square": lambda n, x: tf.square(x),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: tf.tanh(x),
    "where": lambda n, condition, a, b: tf.where(condition, a, b),
}
