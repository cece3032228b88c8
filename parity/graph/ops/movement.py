"""Ops that move values without computing on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import Int, Many, Natural, Some
from parity.errors import InputError
from parity.graph.ops.base import ANY_DTYPE, Op, Spec, need_axes, need_axis, need_rank, reduced


class _Reshaping(Op):
    dtypes: ClassVar = ANY_DTYPE

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0].reshape(self.infer([Spec(inputs[0].shape)]).shape)


class Reshape(_Reshaping):
    """A new shape, in which 0 keeps the input's size on that axis and -1 takes the rest."""

    max_rank: ClassVar = 8

    shape: Annotated[Many[Annotated[Int, Field(ge=-1)]], Field(min_length=1, max_length=8)]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        old = inputs[0].shape
        refusal = InputError(f"cannot reshape {list(old)} to {list(self.shape)}")
        if self.shape.count(-1) > 1 or 0 in self.shape[len(old) :]:
            raise refusal
        sizes = [size or old[axis] for axis, size in enumerate(self.shape)]
        rest = math.prod(old) // abs(math.prod(sizes))
        new = tuple(rest if size == -1 else size for size in sizes)
        if math.prod(new) != math.prod(old):
            raise refusal
        return Spec(new, inputs[0].dtype)


class Flatten(_Reshaping):
    """Merges every axis but the first."""

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, *rest = need_rank(inputs[0], 2, 3, 4, 5)
        return Spec((batch, math.prod(rest)), inputs[0].dtype)


class Squeeze(_Reshaping):
    """Drops the given axes, or with none given every axis of size 1."""

    axes: Some[Int] | None = None

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape = inputs[0].shape
        ones = {axis for axis, size in enumerate(shape) if size == 1}
        dropped = ones if self.axes is None else need_axes(inputs[0], self.axes)
        if dropped - ones:
            raise InputError(f"axis {min(dropped - ones)} of shape {list(shape)} is not of size 1")
        return Spec(reduced(inputs[0], dropped, keep=False), inputs[0].dtype)


class ExpandDims(_Reshaping):
    """Inserts an axis of size 1, which is ``axis`` of the result."""

    axis: Int = 0

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape = need_rank(inputs[0], *range(1, self.max_rank))
        rank = len(shape) + 1
        if not -rank <= self.axis < rank:
            raise InputError(f"axis {self.axis} is out of range for a result with {rank} axes")
        axis = self.axis % rank
        return Spec((*shape[:axis], 1, *shape[axis:]), inputs[0].dtype)


class Transpose(Op):
    """Puts the axes in the given order."""

    max_rank: ClassVar = 6
    dtypes: ClassVar = ANY_DTYPE

    order: tuple[Natural, ...]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape = inputs[0].shape
        if sorted(self.order) != list(range(len(shape))):
            raise InputError(f"{list(self.order)} is no order of {len(shape)} axes")
        return Spec(tuple(shape[axis] for axis in self.order), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0].transpose(self.order)


class Concat(Op):
    """Joins its inputs along an axis."""

    arity: ClassVar = None
    dtypes: ClassVar = ANY_DTYPE

    axis: Int

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        axis = need_axis(inputs[0], self.axis)
        others = {(len(s.shape), s.shape[:axis], s.shape[axis + 1 :], s.dtype) for s in inputs}
        if len(others) > 1:
            found = ", ".join(f"{spec.dtype} {list(spec.shape)}" for spec in inputs)
            raise InputError(f"cannot join {found} along axis {self.axis}")
        _, before, after, dtype = others.pop()
        return Spec((*before, sum(spec.shape[axis] for spec in inputs), *after), dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.concatenate(inputs, self.axis)
