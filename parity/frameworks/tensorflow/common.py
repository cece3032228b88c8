"""Runs in a worker: what several of TensorFlow's lowerings need."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def biased(n: Any, y: Any) -> Any:
    """Add the node's bias, if it has one."""
    return y if n.bias is None else tf.nn.bias_add(y, n.bias)


def sizes(x: Any) -> list[Any]:
    """Each axis's size: a number where it is known, and a tensor where it is open."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]
