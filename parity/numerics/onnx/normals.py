"""The random numbers of an emulated run. They are the same for every input, so they are kept."""

from __future__ import annotations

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
    values = random.standard_normal(_PERIOD).astype(np.float32)
    values.flags.writeable = False
    return shift, values


class Normals:
    """One run's standard normal values, and the ``shift`` of its grid, which is 1 in run 0."""

    def __init__(self, run: int) -> None:
        self.shift, self._values = _start(run)
        self._next = 0

    def take(self, shape: Shape) -> Array:
        """The next values."""
        return self.times(np.ones(shape, np.float32))

    def times(self, deviations: Array) -> Array:
        """Multiply a contiguous array by the next values, in place."""
        flat, done = deviations.reshape(-1), 0
        while done < flat.size:
            values = self._values[self._next : self._next + flat.size - done]
            flat[done : done + values.size] *= values
            done, self._next = done + values.size, (self._next + values.size) % _PERIOD
        return deviations
