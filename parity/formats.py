"""Rounding float32 values to narrower formats."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from parity.arrays import Array

_BLOCK = 1 << 16  # values that are rounded at a time, which keeps the steps in the cache
_ORDINARY = 1e30  # below it, no step of a rounding overflows
_EXPONENT = np.uint32(0x7F800000)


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
        result, spare = np.empty_like(flat), np.empty_like(flat[:_BLOCK])
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, flat.size, _BLOCK):
                own, out = flat[start : start + _BLOCK], result[start : start + _BLOCK]
                ordinary = own.min() > -_ORDINARY and own.max() < _ORDINARY
                if ordinary and not (truncate and self.smallest_normal):
                    self._round_ordinary(own, out, spare[: own.size], truncate, np.float32(shift))
                else:
                    self._round_block(own, out, truncate, np.float32(shift))
        return result.reshape(values.shape)

    def _round_ordinary(
        self, values: Array, out: Array, spare: Array, truncate: bool, shift: np.float32
    ) -> None:
        """The same as ``_round_block`` in few steps, none of which allocates."""
        if shift != 1:
            values = np.multiply(values, shift, out=out)
        word, steps, dropped = values.view(np.uint32), spare.view(np.uint32), 24 - self.bits
        if self.smallest_normal:
            # Beside a number whose last place is one step of the format, float32 rounds to that.
            np.bitwise_and(word, _EXPONENT, out=steps)
            np.maximum(steps, np.float32(self.smallest_normal).view(np.uint32), out=steps)
            spare *= np.float32(1.5 * 2**dropped)
            np.subtract(np.add(values, spare, out=out), spare, out=out)
        else:
            if dropped and not truncate:
                np.bitwise_and(np.right_shift(word, dropped, out=steps), 1, out=steps)
                steps += np.uint32((1 << dropped - 1) - 1)
                word = np.add(word, steps, out=steps)
            np.bitwise_and(word, np.uint32(0xFFFFFFFF >> dropped << dropped), out=out.view("u4"))
        if shift != 1:
            out /= shift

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
        if not -self.largest <= rounded.min(initial=0) <= rounded.max(initial=0) <= self.largest:
            rounded[np.abs(rounded) > self.largest] = np.inf
        return np.asarray(np.copysign(rounded, values, out=rounded))  # that of a zero too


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
