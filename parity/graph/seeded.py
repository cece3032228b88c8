"""Random values that depend only on a seed and a name."""

from __future__ import annotations

import hashlib

import numpy as np

from parity.arrays import Array


def stream(seed: int, name: str) -> np.random.RandomState:
    """A generator for one tensor.

    ``RandomState`` is used because NumPy freezes its streams; those of ``Generator`` may change
    from one release to the next.
    """
    return np.random.RandomState(stream_key(seed, name))


def stream_key(seed: int, name: str) -> Array:
    """The words that seed this tensor's generator."""
    return np.frombuffer(hashlib.sha256(f"{seed}/{name}".encode()).digest(), "<u4")
