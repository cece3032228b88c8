"""Functions of one value at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Real, one_of
from parity.graph.ops.base import ANY_DTYPE, NUMBERS, Op, Spec

erf = np.vectorize(math.erf, otypes=[np.float64])


class Pointwise(Op):
    """An op whose result at each position depends on the values at that position alone."""

    layout: ClassVar = "pointwise"

    def apply(self, x: Array) -> Array:
        """The reference result for the only input."""
        raise NotImplementedError

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self.apply(inputs[0]))


class _Ufunc(Pointwise):
    function: ClassVar[np.ufunc]

    def apply(self, x: Array) -> Array:
        return np.asarray(self.function(x))


class Identity(Pointwise):
    """Its input, unchanged."""

    op: ClassVar = "identity"
    dtypes: ClassVar = ANY_DTYPE

    def apply(self, x: Array) -> Array:
        return x


class Cast(Pointwise):
    """Its input in another dtype. Floats are cut towards zero, and integers wrap around."""

    op: ClassVar = "cast"
    dtypes: ClassVar = ANY_DTYPE
    jumps: ClassVar = True

    dtype: Annotated[Literal["float32", "int32", "int8", "bool"], one_of("dtype", ANY_DTYPE)]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(inputs[0].shape, self.dtype)

    def apply(self, x: Array) -> Array:
        return x.astype(np.float64 if self.dtype == "float32" else self.dtype)


class Affine(Pointwise):
    """x * factor + offset."""

    op: ClassVar = "affine"

    factor: Real = 1.0
    offset: Real = 0.0

    def apply(self, x: Array) -> Array:
        return x * self.factor + self.offset


class Erf(Pointwise):
    """The error function."""

    op: ClassVar = "erf"

    def apply(self, x: Array) -> Array:
        return np.asarray(erf(x))


class Round(Pointwise):
    """The nearest whole number. A half goes to the even one, but in MXNet away from zero."""

    op: ClassVar = "round"
    jumps: ClassVar = True

    _away: bool = False

    def within(self, framework: str) -> Op:
        return self.redefined(_away=framework == "mxnet")

    def apply(self, x: Array) -> Array:
        fraction, whole = np.modf(x)
        return np.asarray(whole + np.trunc(2 * fraction) if self._away else np.rint(x))


class Abs(_Ufunc):
    """The magnitude."""

    op: ClassVar = "abs"
    function: ClassVar = np.absolute
    dtypes: ClassVar = NUMBERS


class Negative(_Ufunc):
    """-x."""

    op: ClassVar = "negative"
    function: ClassVar = np.negative
    dtypes: ClassVar = NUMBERS


class Exp(_Ufunc):
    """e to the power of x."""

    op: ClassVar = "exp"
    function: ClassVar = np.exp


class Log(_Ufunc):
    """The natural logarithm."""

    op: ClassVar = "log"
    function: ClassVar = np.log
    domain: ClassVar = ("positive",)


class Sqrt(_Ufunc):
    """The square root."""

    op: ClassVar = "sqrt"
    function: ClassVar = np.sqrt
    domain: ClassVar = ("positive",)


class Reciprocal(_Ufunc):
    """1 / x."""

    op: ClassVar = "reciprocal"
    function: ClassVar = np.reciprocal
    domain: ClassVar = ("nonzero",)


class Square(_Ufunc):
    """x * x."""

    op: ClassVar = "square"
    function: ClassVar = np.square


class Sin(_Ufunc):
    """The sine."""

    op: ClassVar = "sin"
    function: ClassVar = np.sin


class Cos(_Ufunc):
    """The cosine."""

    op: ClassVar = "cos"
    function: ClassVar = np.cos


class Floor(_Ufunc):
    """The largest whole number that is not above x."""

    op: ClassVar = "floor"
    function: ClassVar = np.floor
    jumps: ClassVar = True


class Ceil(_Ufunc):
    """The smallest whole number that is not below x."""

    op: ClassVar = "ceil"
    function: ClassVar = np.ceil
    jumps: ClassVar = True


class Sign(_Ufunc):
    """-1, 0 or 1."""

    op: ClassVar = "sign"
    function: ClassVar = np.sign
    jumps: ClassVar = True
