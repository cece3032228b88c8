"""The random numbers of an emulated run. They are the same for every input, so they are kept."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from parity.arrays import Array, Shape
from parity.graph.values import stream

# Drawing is slow, so a large model repeats its errors. The period is prime, so no stride meets it.
_PERIOD = (1 << 17) - 1


@cache
def _start(run: int) -> tuple[float, Array]:
    """The factor on the run's grid, and its values."""
    random = stream(run, "rounding")
    shift = 2.0 ** random.uniform(-0.5, 0.5) if run else 1.0
    values = random.standard_normal(_PERIOD)
    values.flags.writeable = False
    return shift, values


class Normals:
    """One run's standard normal values, and the ``shift`` of its grid, which is 1 in run 0."""

    def __init__(self, run: int) -> None:
        self.shift, self._values = _start(run)
        self._next = 0

    def take(self, shape: Shape) -> Array:
        """The next values."""
        start, size = self._next, math.prod(shape)
        self._next = (start + size) % _PERIOD
        if start + size <= _PERIOD:
            return self._values[start : start + size].reshape(shape)
        return np.resize(np.roll(self._values.astype(np.float32), -start), shape)
