"""Type aliases for tensors, and their content hash. Workers import this module too."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]
Shape = tuple[int, ...]


def widen(value: Array) -> Array:
    """Narrow floats as float32, and integers of under 8 bits as bytes; anything else as it is."""
    if value.itemsize >= 4:
        return value
    if value.dtype.name in ("int2", "int4", "uint2", "uint4"):
        return value.astype(value.dtype.name[:-1] + "8")
    return value.astype(np.float32) if "float" in value.dtype.name else value


def digest(*parts: object) -> str:
    """Hash JSON-like values that may hold arrays."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            content = hashlib.sha256(
                np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
            ).hexdigest()
            return [value.dtype.name, value.shape, content]
        raise TypeError(f"cannot hash a {type(value).__name__}")

    text = json.dumps(parts, sort_keys=True, default=plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
