"""Random values: a stream for each seed and name, and kinds that each expose another fault."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Mapping

import numpy as np

from parity.arrays import Array, Shape

Strategy = Callable[[np.random.RandomState, Shape], Array]


def _signs(random: np.random.RandomState, shape: Shape) -> Array:
    return np.asarray(random.randint(0, 2, shape) * 2 - 1)


def _ramp(random: np.random.RandomState, shape: Shape) -> Array:
    low, high = random.uniform(1, 3, 2)
    return np.linspace(-low, high, math.prod(shape)).reshape(shape)


def _subnormal(random: np.random.RandomState, shape: Shape) -> Array:
    of_half, of_single = random.uniform(-24, -14, shape), random.uniform(-149, -126, shape)
    exponents = np.where(random.uniform(size=shape) < 0.75, of_half, of_single)
    return np.asarray(_signs(random, shape) * 2.0**exponents)


def _wide_integers(random: np.random.RandomState, shape: Shape) -> Array:
    return np.asarray(_signs(random, shape) * (random.randint(2**24, 2**26, shape) | 1))


def _nonfinite(random: np.random.RandomState, shape: Shape) -> Array:
    values = random.standard_normal(math.prod(shape))
    places = random.permutation(values.size)[: max(values.size // 32, min(3, values.size - 1))]
    values[places] = np.resize([np.nan, np.inf, -np.inf], places.size)
    return values.reshape(shape)


def _integer_ramp(random: np.random.RandomState, shape: Shape) -> Array:
    return np.asarray((np.arange(math.prod(shape)).reshape(shape) + random.randint(8)) % 256 - 128)


FLOATS: Mapping[str, Strategy] = {
    "signed": lambda random, shape: random.standard_normal(shape),
    "ramp": _ramp,
    "ties": lambda random, shape: random.randint(-5, 6, shape) / 2,
    "large": lambda random, shape: random.standard_normal(shape) * 300,
    "fp16_limit": lambda random, shape: _signs(random, shape) * random.uniform(32768, 65504, shape),
    "subnormal": _subnormal,
    "wide_integers": _wide_integers,
    "nonfinite": _nonfinite,
}

INTEGERS: Mapping[str, Strategy] = {
    "signed": lambda random, shape: random.randint(-128, 128, shape, dtype=np.int64),
    "ramp": _integer_ramp,
    "ties": lambda random, shape: random.randint(-2, 3, shape),
    "wide_integers": _wide_integers,
}


def strategies(dtype: str) -> Mapping[str, Strategy]:
    """Those whose values this dtype can hold, simplest first."""
    if dtype in ("bool", "uint8"):
        return {}
    table = FLOATS if "float" in dtype else INTEGERS
    wide = np.dtype(dtype).itemsize >= 4
    return {name: draw for name, draw in table.items() if wide or name != "wide_integers"}


def padding(random: np.random.RandomState, shape: Shape) -> Array:
    """Ones and then zeros along the last axis. As in a real batch, its longest row is whole."""
    *rows, size = shape or (1,)
    lengths = random.randint((size + 1) // 2, size + 1, (*rows, 1))
    if lengths.size > 1 or random.randint(2):
        lengths.flat[:1] = size
    return np.asarray(np.arange(size) < lengths).reshape(shape)


def indices(random: np.random.RandomState, shape: Shape, low: int, high: int) -> Array:
    """Whole numbers that are spread evenly over a range, with its first and its last."""
    count = math.prod(shape)
    places = (np.arange(count) + random.uniform(size=count)) / max(count, 1)
    values = np.minimum(low + np.floor(places * (high - low)), high - 1).astype(np.int64)
    if count > 2:
        values[[0, -1]] = low, high - 1
    return random.permutation(values).reshape(shape)


def stream(seed: int, name: str) -> np.random.RandomState:
    """A generator for one tensor.

    ``RandomState`` is used because NumPy freezes its streams; those of ``Generator`` may change
    from one release to the next.
    """
    return np.random.RandomState(stream_key(seed, name))


def stream_key(seed: int, name: str) -> Array:
    """The words that seed this tensor's generator."""
    return np.frombuffer(hashlib.sha256(f"{seed}/{name}".encode()).digest(), "<u4")
