"""Ops that pick, repeat or reorder positions along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import Int, Many, Natural, Positive, Some
from parity.errors import InputError
from parity.graph.ops.base import ANY_DTYPE, Op, Spec, need_axis

_Index = Annotated[Int, Field(gt=-(2**31), lt=2**31)]


class _Picking(Op):
    dtypes: ClassVar = ANY_DTYPE

    axis: Int = 0

    def positions(self, size: int) -> Sequence[int]:
        """The positions that it takes from an axis of this size. Raises InputError if it cannot."""
        raise NotImplementedError

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape, axis = inputs[0].shape, need_axis(inputs[0], self.axis)
        size = len(self.positions(shape[axis]))
        return Spec((*shape[:axis], size, *shape[axis + 1 :]), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.take(inputs[0], self.positions(inputs[0].shape[self.axis]), self.axis)


class Gather(_Picking):
    """Picks the given positions along an axis."""

    indices: Some[Natural]

    def positions(self, size: int) -> Sequence[int]:
        if max(self.indices) >= size:
            raise InputError(f"index {max(self.indices)} is beyond an axis of size {size}")
        return self.indices


class Slice(_Picking):
    """``start:stop:step`` along an axis, as in Python. It may not be empty."""

    start: _Index | None = None
    stop: _Index | None = None
    step: _Index = 1

    def positions(self, size: int) -> Sequence[int]:
        if self.step == 0:
            raise InputError("the step should not be 0")
        if kept := range(size)[self.start : self.stop : self.step]:
            return kept
        raise InputError(f"takes nothing from an axis of size {size}")

    def bounds(self, size: int) -> tuple[int | None, int | None]:
        """Start and stop for an axis of this size, with None for one that lies outside it."""
        last = size if self.step > 0 else size - 1
        start, stop = (
            bound if bound is not None and -size <= bound <= last else None
            for bound in (self.start, self.stop)
        )
        return start, stop


class Split(_Picking):
    """Splits an axis into equal ``parts``, and gives the one at ``index``."""

    parts: Positive = 2
    index: Natural = 0

    def positions(self, size: int) -> Sequence[int]:
        if self.index >= self.parts:
            raise InputError(f"index {self.index} is beyond {self.parts} parts")
        if size % self.parts:
            raise InputError(f"{self.parts} parts do not divide an axis of size {size}")
        length = size // self.parts
        return range(self.index * length, (self.index + 1) * length)


class Reverse(_Picking):
    """Reverses the order along an axis."""

    def positions(self, size: int) -> Sequence[int]:
        return range(size)[::-1]


class Tile(Op):
    """Repeats the whole input along each axis, as often as ``repeats`` says for that axis."""

    dtypes: ClassVar = ANY_DTYPE

    repeats: Many[Positive]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape = inputs[0].shape
        if len(self.repeats) != len(shape):
            raise InputError(f"needs {len(shape)} repeats, one for each axis of {list(shape)}")
        sizes = (size * times for size, times in zip(shape, self.repeats, strict=True))
        return Spec(tuple(sizes), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.tile(inputs[0], self.repeats)
