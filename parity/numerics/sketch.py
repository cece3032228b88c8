"""A few numbers that stand for a tensor, from which its distance to another can be told.

They are 128 sums under fixed random signs, so a change shows wherever in the tensor it lies.
"""

from __future__ import annotations

import base64

import numpy as np

from parity.arrays import Array
from parity.graph.values import stream

BUCKETS = 128


def sketch(tensor: Array) -> str:
    """Sum the elements into buckets under fixed random signs, and encode the sums.

    The distance between two sketches estimates the L2 distance between their tensors to about
    6%, wherever in them the difference lies. Up to BUCKETS elements it is exact. Elements that are
    not finite count as zero.
    """
    values = tensor.astype(np.float64).ravel()
    values[~np.isfinite(values)] = 0
    values *= stream(0, "sketch").randint(0, 2, values.size, np.int8) * 2 - 1
    whole = values.size - values.size % BUCKETS
    sums = values[:whole].reshape(-1, BUCKETS).sum(0)[: values.size]
    sums[: values.size - whole] += values[whole:]
    limit = np.finfo(np.float32).max
    return base64.b64encode(np.clip(sums, -limit, limit).astype("<f4").tobytes()).decode()


def decode(text: str) -> Array:
    """A sketch's sums. Raises ValueError if it is none."""
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4").astype(np.float64)
