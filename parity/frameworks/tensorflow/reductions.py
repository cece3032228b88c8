"""Runs in a worker: TensorFlow's reductions and rankings."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


def _over(function: Any) -> Lowering:
    return lambda n, x: function(x, **changed(axis=(n.axes, None), keepdims=(n.keepdims, False)))


def _along(function: Any, default: int) -> Lowering:
    return lambda n, x: function(x, **changed(axis=(n.axis, default)))


def _position(function: Any) -> Lowering:
    def lowering(n: Any, x: Any) -> Any:
        y = function(x, **changed(axis=(n.axis, 0)), output_type=tf.int32)
        return tf.expand_dims(y, n.axis) if n.keepdims else y

    return lowering


REDUCTIONS: dict[str, Lowering] = {
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
    "cumsum": _along(tf.cumsum, 0),
    "log_softmax": _along(tf.nn.log_softmax, -1),
    "logsumexp": _over(tf.reduce_logsumexp),
    "reduce_max": _over(tf.reduce_max),
    "reduce_mean": _over(tf.reduce_mean),
    "reduce_min": _over(tf.reduce_min),
    "reduce_prod": _over(tf.reduce_prod),
    "reduce_sum": _over(tf.reduce_sum),
    "softmax": _along(tf.nn.softmax, -1),
    "top_k": lambda n, x: tf.math.top_k(x, **changed(k=(n.k, 1))).indices,
}
