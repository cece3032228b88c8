"""Random values that depend only on a seed and a name."""

from __future__ import annotations

import hashlib

import numpy as np


def stream(seed: int, name: str) -> np.random.RandomState:
    """A generator for one tensor.

    ``RandomState`` is used because NumPy freezes its streams; those of ``Generator`` may change
    from one release to the next.
    """
    key = hashlib.sha256(f"{seed}/{name}".encode()).digest()
    return np.random.RandomState(np.frombuffer(key, "<u4"))
