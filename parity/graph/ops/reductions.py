"""Ops that combine the values along some axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Int, Some
from parity.graph.ops.base import NUMBERS, Along, Op, Spec, reduced


class _Reduction(Op):
    function: ClassVar[np.ufunc]

    axes: Some[Int] | None = None
    keepdims: bool = False

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        axes = self.axes or range(len(inputs[0].shape))
        return Spec(reduced(inputs[0], axes, keep=self.keepdims), inputs[0].dtype)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        x = inputs[0]
        return np.asarray(self.function.reduce(x, self.axes, x.dtype, keepdims=self.keepdims))


class ReduceSum(_Reduction):
    """The sum over ``axes``, by default all."""

    function: ClassVar = np.add
    dtypes: ClassVar = NUMBERS


class ReduceProd(_Reduction):
    """The product over ``axes``, by default all."""

    function: ClassVar = np.multiply


class ReduceMax(_Reduction):
    """The largest value over ``axes``, by default all."""

    function: ClassVar = np.maximum
    dtypes: ClassVar = NUMBERS


class ReduceMin(_Reduction):
    """The smallest value over ``axes``, by default all."""

    function: ClassVar = np.minimum
    dtypes: ClassVar = NUMBERS


class ReduceMean(_Reduction):
    """The mean over ``axes``, by default all."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0].mean(self.axes, keepdims=self.keepdims))


class LogSumExp(_Reduction):
    """log(sum(exp(x))) over ``axes``, by default all."""

    op: ClassVar = "logsumexp"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        top = np.nan_to_num(inputs[0].max(self.axes, keepdims=True), posinf=0, neginf=0)
        sums = np.exp(inputs[0] - top).sum(self.axes, keepdims=self.keepdims)
        return np.asarray(np.log(sums) + top.reshape(sums.shape))


class CumSum(Along):
    """The running sum along an axis."""

    op: ClassVar = "cumsum"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0].cumsum(self.axis)


class Softmax(Along):
    """exp(x), normalised to sum to 1 along an axis."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        powers = np.exp(inputs[0] - inputs[0].max(self.axis, keepdims=True))
        return np.asarray(powers / powers.sum(self.axis, keepdims=True))


class LogSoftmax(Along):
    """The logarithm of the softmax along an axis."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        shifted = inputs[0] - inputs[0].max(self.axis, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True)))
