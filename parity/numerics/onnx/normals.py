"""The random numbers of an emulated run. They are the same for every input, so they are kept."""

from __future__ import annotations

import copy
import math
from functools import cache

import numpy as np

from parity.arrays import Array, Shape
from parity.graph.values import stream

_KEPT = 1 << 17


@cache
def _start(run: int) -> tuple[float, Array, np.random.RandomState]:
    """The factor on the run's grid, its first values, and the generator that continues them."""
    random = stream(run, "rounding")
    shift = 2.0 ** random.uniform(-0.5, 0.5) if run else 1.0
    values = random.standard_normal(_KEPT)
    values.flags.writeable = False
    return shift, values, random


class Normals:
    """One run's standard normal values, and the ``shift`` of its grid, which is 1 in run 0."""

    def __init__(self, run: int) -> None:
        self.shift, self._kept, self._shared = _start(run)
        self._own: np.random.RandomState | None = None

    def take(self, shape: Shape) -> Array:
        """The next values."""
        size = math.prod(shape)
        values, self._kept = self._kept[:size], self._kept[size:]
        if len(values) < size:
            self._own = self._own or copy.deepcopy(self._shared)
            values = np.concatenate([values, self._own.standard_normal(size - len(values))])
        return values.reshape(shape)
