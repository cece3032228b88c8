"""Runs in a worker: TensorFlow's ops that move values."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from parity.frameworks.arguments import changed, subscript
from parity.frameworks.lowering import Lowering
from parity.frameworks.tensorflow.common import sizes


def _concat(n: Any, *xs: object) -> Any:
    return tf.concat(xs, n.axis)


def _reshape(n: Any, x: Any) -> Any:
    return tf.reshape(x, [size or sizes(x)[axis] for axis, size in enumerate(n.shape)])


def _transpose(n: Any, x: Any) -> Any:
    return tf.transpose(x, **changed(perm=(n.order, sorted(n.order, reverse=True))))


MOVEMENT: dict[str, Lowering] = {
    "concat": _concat,
    "depth_to_space": lambda n, x: tf.nn.depth_to_space(x, n.block_size),
    "expand_dims": lambda n, x: tf.expand_dims(x, n.axis),
    "flatten": lambda n, x: tf.reshape(x, [sizes(x)[0], -1]),
    "gather": lambda n, x: tf.gather(x, n.indices, **changed(axis=(n.axis, 0))),
    "reshape": _reshape,
    "reverse": lambda n, x: tf.reverse(x, [n.axis]),
    "slice": lambda n, x: x[subscript(n)],
    "space_to_depth": lambda n, x: tf.nn.space_to_depth(x, n.block_size),
    "split": lambda n, x: tf.split(x, n.parts, **changed(axis=(n.axis, 0)))[n.index],
    "squeeze": lambda n, x: tf.squeeze(x, **changed(axis=(n.axes, None))),
    "tile": lambda n, x: tf.tile(x, n.repeats),
    "transpose": _transpose,
}
