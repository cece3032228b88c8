"""Rounding float32 values to narrower formats."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from parity.arrays import Array

_BLOCK = 1 << 15  # values that are rounded at a time, which keeps the steps in the cache


@dataclass(frozen=True)
class Format:
    """A floating-point format."""

    bits: int
    """Significant bits, the implicit one included."""
    largest: float = float(np.finfo(np.float32).max)
    smallest_normal: float = 0.0

    @property
    def noise(self) -> float:
        """The root-mean-square relative error of one rounding to nearest."""
        return 0.43 * 2.0**-self.bits

    def round(self, values: Array, *, truncate: bool = False, shift: float = 1.0) -> Array:
        """Round to nearest even, or towards zero. Nothing overflows.

        A ``shift`` stretches the grid of representable values. The errors keep their size but are
        drawn anew, as they are when a runtime folds a scale into the weights.
        """
        flat = np.ascontiguousarray(values, np.float32).reshape(-1)
        result = np.empty_like(flat)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, flat.size, _BLOCK):
                part = slice(start, start + _BLOCK)
                self._round_block(flat[part], result[part], truncate, np.float32(shift))
        return result.reshape(values.shape)

    def _round_block(self, values: Array, scaled: Array, truncate: bool, shift: np.float32) -> None:
        np.multiply(values, shift, out=scaled)
        word, dropped = scaled.view(np.uint32), 24 - self.bits
        if dropped:
            small = np.flatnonzero((np.abs(scaled) < self.smallest_normal) & (scaled != 0))
            step = np.float32(self.smallest_normal * 2.0 ** (1 - self.bits))
            subnormal = (np.trunc if truncate else np.rint)(scaled[small] / step) * step
            if not truncate:
                word += ((word >> dropped) & 1) + np.uint32((1 << dropped - 1) - 1)
            word &= np.uint32(0xFFFFFFFF >> dropped << dropped)
            scaled[small] = subnormal
        scaled /= shift
        # A mask's -3.4e38 has no room to round in, and an infinity would turn the run into NaN.
        rounded = np.isfinite(values) & np.isfinite(scaled)
        if not rounded.all():
            np.copyto(scaled, values, where=~rounded)

    def cast(self, values: Array) -> Array:
        """Round to nearest, with infinity for whatever is too large."""
        rounded = self.round(values)
        return np.where(np.abs(rounded) > self.largest, np.copysign(np.inf, rounded), rounded)


def saturated(values: Array, largest: float) -> Array:
    """Finite floats held to a format's range, as converters hold a mask's constant."""
    if not isinstance(values, np.ndarray) or values.dtype != np.float32:
        return values
    return np.where(np.isfinite(values), np.clip(values, -largest, largest), values)


FP32 = Format(24)
TF32 = Format(11)
FP16 = Format(11, 65504.0, 2.0**-14)
BF16 = Format(8, (2 - 2.0**-7) * 2.0**127)
FP8 = Format(4, 448.0, 2.0**-6)
FP4 = Format(2, 6.0, 1.0)
