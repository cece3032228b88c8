"""Functions of one value at a time."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Real, one_of
from parity.graph.ops.base import ANY_DTYPE, NUMBERS, Dialectal, Op, Spec, Ufunc

erf = np.vectorize(math.erf, otypes=[np.float64])


class Pointwise(Op, ABC):
    """An op whose result at each position depends on the values at that position alone."""

    layout: ClassVar = "pointwise"

    def apply(self, x: Array) -> Array:
        """The reference result for the only input."""
        raise NotImplementedError

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self.apply(inputs[0]))


class _Ufunc(Pointwise, Ufunc):
    def apply(self, x: Array) -> Array:
        return np.asarray(self.function(x))


class Identity(Pointwise):
    """Its input, unchanged."""

    dtypes: ClassVar = ANY_DTYPE

    def apply(self, x: Array) -> Array:
        return x


class Cast(Pointwise):
    """Its input in another dtype. Floats are cut towards zero, and integers wrap around."""

    dtypes: ClassVar = ANY_DTYPE
    jumps: ClassVar = True

    dtype: Annotated[Literal["float32", "int32", "int8", "bool"], one_of("dtype", ANY_DTYPE)]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(inputs[0].shape, self.dtype)

    def apply(self, x: Array) -> Array:
        return x.astype(np.float64 if self.dtype == "float32" else self.dtype)


class Affine(Pointwise):
    """x * factor + offset."""

    factor: Real = 1.0
    offset: Real = 0.0

    def apply(self, x: Array) -> Array:
        return x * self.factor + self.offset


class Erf(Pointwise):
    """The error function."""

    def apply(self, x: Array) -> Array:
        return np.asarray(erf(x))


class Round(Pointwise, Dialectal):
    """The nearest whole number. A half goes to the even one, but in MXNet away from zero."""

    jumps: ClassVar = True

    def apply(self, x: Array) -> Array:
        fraction, whole = np.modf(x)
        away = self._dialect == "mxnet"
        return np.asarray(whole + np.trunc(2 * fraction) if away else np.rint(x))


class Abs(_Ufunc):
    """The magnitude."""

    dtypes: ClassVar = NUMBERS


class Negative(_Ufunc):
    """-x."""

    dtypes: ClassVar = NUMBERS


class Exp(_Ufunc):
    """e to the power of x."""


class Log(_Ufunc):
    """The natural logarithm."""

    domain: ClassVar = ("positive",)


class Sqrt(_Ufunc):
    """The square root."""

    domain: ClassVar = ("positive",)


class Reciprocal(_Ufunc):
    """1 / x."""

    domain: ClassVar = ("nonzero",)


class Square(_Ufunc):
    """x * x."""


class Sin(_Ufunc):
    """The sine."""


class Cos(_Ufunc):
    """The cosine."""


class Floor(_Ufunc):
    """The largest whole number that is not above x."""

    jumps: ClassVar = True


class Ceil(_Ufunc):
    """The smallest whole number that is not below x."""

    jumps: ClassVar = True


class Sign(_Ufunc):
    """-1, 0 or 1."""

    jumps: ClassVar = True
