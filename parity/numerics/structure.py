"""Limits on the structure of an error, which shows a fault far below the noise of one element.

One channel, row or border that is off raises the error of its slice. A wrong scale leaves an error
that is in proportion to the values, while rounding errors cancel in such a sum.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from parity.arrays import Array
from parity.numerics.limits import gain, slice_means
from parity.numerics.metrics import inner, rms

# Each times the row's multiple of the root-mean-square noise. A tensor has thousands of slices, so
# some lie further out than the whole does.
_SLICE_MULTIPLE = 4.0
_GAIN_MULTIPLE = 1.5
_GAIN_DEVIATIONS = 3.0
_FEWEST = 2
_FEW = 8
"""A slice with fewer values than this, zeros aside, may be quiet in every emulation by chance. So
it is allowed at least the noise of the whole tensor."""
_FEWEST_FOR_GAIN = 64
_QUIETEST = 1 / 128  # of the whole tensor's noise: not all of a kernel's errors are known


def slice_limits(
    want: Array, noises: Sequence[Array], floor: float, multiple: float
) -> list[Array]:
    """For each axis, the root-mean-square error allowed to each slice along it.

    ``noises`` are the emulated errors, and ``floor`` is always allowed, relative to the values.
    """
    overall = max(map(rms, noises), default=0.0)
    sizes = [np.sqrt(means) for means in slice_means(np.square(want))]
    runs = zip(*(slice_means(np.square(noise, dtype=np.float64)) for noise in noises), strict=True)
    filled = slice_means((want != 0).astype(np.float32))
    least, found = min(rms(want), 1.0), []
    for size, own, share in zip(sizes, runs, filled, strict=True):
        count = np.rint(share * (want.size / len(share)))
        quietest = np.where(count >= _FEW, _QUIETEST, 1.0) * overall
        noise = np.maximum(np.sqrt(np.max(own, axis=0)), quietest)
        limit = np.maximum(multiple * _SLICE_MULTIPLE * noise, floor * np.maximum(size, least))
        found.append(np.where(count >= _FEWEST, limit, np.inf))
    return found


def gain_limit(direction: Array, noises: Sequence[Array], floor: float, multiple: float) -> float:
    """How large a multiple of ``direction`` an error may hold, such as 0.01 for 1%."""
    energy = inner(direction, direction)
    if np.count_nonzero(direction) < _FEWEST_FOR_GAIN or not 0 < energy < math.inf:
        return math.inf
    seen = max((abs(gain(noise, direction)) for noise in noises), default=0.0)
    by_chance = max((rms(noise * direction) for noise in noises[:2]), default=0.0)
    by_chance *= math.sqrt(direction.size) / energy
    return max(multiple * max(_GAIN_MULTIPLE * seen, _GAIN_DEVIATIONS * by_chance), 2 * floor)
