"""Changing the height and width of an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Positive, one_of
from parity.errors import InputError
from parity.graph.ops import interpolation
from parity.graph.ops.base import Dialectal, Op, Spec, need_rank
from parity.graph.ops.pooling import adapt
from parity.graph.ops.windows import Pair, ScalePair, crossed, pair

_Mode = Literal["nearest", "linear", "cubic", "area"]
_Coordinates = Literal["half_pixel", "align_corners", "asymmetric"]

_TENSORFLOW_CUBIC_STEPS = 1024
_LIKE_PADDLE = ("paddle", "pytorch")
_MAX_SCALE = 2**28


class Upsample(Op):
    """Repeats each row and column ``factor`` times."""

    layout: ClassVar = "channels"

    factor: Positive = 2

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, high, wide = need_rank(inputs[0], 4)
        return Spec((batch, channels, high * self.factor, wide * self.factor))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0].repeat(self.factor, 2).repeat(self.factor, 3)


class Resize(Dialectal):
    """Interpolates to a ``size``, or by a ``scale`` with the size rounded down. ``nearest`` rounds
    positions down if they are ``asymmetric``, and else half up. ``cubic`` has the coefficient
    -0.75 and repeats the border, but TensorFlow's with ``half_pixel`` has -0.5 and leaves out
    what is beyond. ``area`` weights cells by coverage, but in Paddle and PyTorch it is
    ``adaptive_avg_pool``. Those two step by 1 / ``scale``, and the others by the ratio of the
    sizes. Paddle and MXNet take a single row or column from the start of the input, and not from
    its middle.

    Positions are computed in float32 as in the frameworks, since rounding decides between cells.
    """

    layout: ClassVar = "channels"

    mode: Annotated[_Mode, one_of("mode", get_args(_Mode))] = "linear"
    coordinates: Annotated[_Coordinates, one_of("coordinates", get_args(_Coordinates))] = (
        "half_pixel"
    )
    size: Pair | None = None
    scale: ScalePair | None = None

    def _size(self, size: Sequence[int]) -> tuple[int, int]:
        if self.size is not None and self.scale is None:
            return pair(self.size)
        if self.scale is None or self.size is not None:
            raise InputError("needs either size or scale")
        if max(pair(self.scale)) > _MAX_SCALE:
            raise InputError(f"the scale should be at most {_MAX_SCALE:,}")
        high, wide = map(int, np.array(size, np.float32) * np.array(self.scale, np.float32))
        if not (high and wide):
            raise InputError(f"the scale leaves nothing of an input of {size[0]}x{size[1]}")
        return high, wide

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        return Spec((batch, channels, *self._size(size)))

    def work(self, inputs: Sequence[Spec], result: Spec) -> int:
        return crossed(inputs[0], result)

    def _step(self, axis: int, old: int, new: int) -> np.float32:
        """The distance in the input between neighbours in the result."""
        if new == 1 and self._dialect in ("mxnet", "paddle"):
            return np.float32(0)
        if self.coordinates == "align_corners" and min(old, new) > 1:
            return np.float32((old - 1) / (new - 1))
        if self._dialect in _LIKE_PADDLE and self.scale is not None:
            return np.float32(1 / pair(self.scale)[axis])
        return np.float32(old / new)

    def _taps(self, axis: int, old: int, new: int) -> interpolation.Taps:
        step, counts = self._step(axis, old, new), np.arange(new + 1, dtype=np.float32)
        if self.mode == "area":
            return interpolation.area((counts * step).astype(float), float(step))
        half = np.float32(0.5 if self.coordinates == "half_pixel" else 0)
        centres = (counts[:-1] + half) * step
        if self.mode == "nearest":
            rounding = 0.5 if self.coordinates == "align_corners" else 0
            return interpolation.nearest(centres.astype(float) + rounding)
        positions = (centres - half).astype(float)
        if self.mode == "linear":
            return interpolation.linear(positions)
        if self._dialect == "tensorflow":  # it reads the weights from a table
            positions = np.rint(positions * _TENSORFLOW_CUBIC_STEPS) / _TENSORFLOW_CUBIC_STEPS
            if self.coordinates == "half_pixel":
                return interpolation.inside(interpolation.cubic(positions, -0.5), old)
        return interpolation.cubic(positions, -0.75)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        x = inputs[0]
        size = self._size(x.shape[2:])
        if size == x.shape[2:]:
            return x
        if self.mode == "area" and self._dialect in _LIKE_PADDLE:
            return adapt(x, size, np.mean)
        for axis, new in enumerate(size):
            x = self._taps(axis, x.shape[2 + axis], new).apply(x, 2 + axis)
        return x
