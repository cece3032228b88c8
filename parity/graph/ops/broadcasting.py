"""Arithmetic, comparisons and choices, on inputs that broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.graph.ops.base import ANY_DTYPE, NUMBERS, Dialectal, Op, Spec, Ufunc, need_broadcast


def _common_dtype(left: Spec, right: Spec) -> str:
    if left.dtype != right.dtype:
        raise InputError(f"needs inputs of one dtype, not {left.dtype} and {right.dtype}")
    return left.dtype


class _Binary(Ufunc):
    arity: ClassVar = 2

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(need_broadcast(*(spec.shape for spec in inputs)), _common_dtype(*inputs))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self.function(*inputs))


class _Flooring(_Binary):
    dtypes: ClassVar = NUMBERS
    domain: ClassVar = ("any", "nonzero")
    jumps: ClassVar = True


class _Comparison(_Binary):
    dtypes: ClassVar = NUMBERS
    jumps: ClassVar = True

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(super().infer(inputs).shape, "bool")


class Add(_Binary):
    """The sum of two inputs."""

    dtypes: ClassVar = NUMBERS


class Subtract(_Binary):
    """The first input minus the second."""

    dtypes: ClassVar = NUMBERS


class Multiply(_Binary):
    """The product of two inputs."""

    dtypes: ClassVar = NUMBERS


class Divide(_Binary):
    """The first input divided by the second."""

    domain: ClassVar = ("any", "nonzero")


class Power(_Binary):
    """The first input to the power of the second."""

    domain: ClassVar = ("positive", "any")


class Maximum(_Binary):
    """The larger of two inputs."""

    dtypes: ClassVar = NUMBERS


class Minimum(_Binary):
    """The smaller of two inputs."""

    dtypes: ClassVar = NUMBERS


class FloorDivide(_Flooring):
    """The first input divided by the second, and rounded down."""


class Mod(_Flooring, Dialectal):
    """What flooring division leaves over, with the divisor's sign. In MXNet x mod 0 is 0."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        rest, total = super().compute(inputs, weights), self._dialect == "mxnet"
        return np.where(inputs[1] == 0, np.zeros_like(rest), rest) if total else rest


class Greater(_Comparison):
    """Whether the first input is above the second, as bool."""


class Less(_Comparison):
    """Whether the first input is below the second, as bool."""


class Equal(_Comparison):
    """Whether two inputs are equal, as bool."""


class Where(Op):
    """The second input where the first, a bool, is true, and the third elsewhere."""

    layout: ClassVar = "pointwise"
    arity: ClassVar = 3
    dtypes: ClassVar = ANY_DTYPE

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        if inputs[0].dtype != "bool":
            raise InputError(f"needs a bool as its first input, not {inputs[0].dtype}")
        return Spec(need_broadcast(*(spec.shape for spec in inputs)), _common_dtype(*inputs[1:]))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.where(inputs[0], inputs[1], inputs[2])
