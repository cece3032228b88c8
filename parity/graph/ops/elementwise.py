"""Activations and broadcasting arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Int, Real
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, need_axis


class _Pointwise(Op):
    layout: ClassVar = "pointwise"


class Identity(_Pointwise):
    """Its input, unchanged."""

    op: ClassVar = "identity"
    integers: ClassVar = True

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0]


class Relu(_Pointwise):
    """max(x, 0)."""

    op: ClassVar = "relu"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(np.maximum(inputs[0], 0))


class LeakyRelu(_Pointwise):
    """x where it is positive, and alpha times x elsewhere."""

    op: ClassVar = "leaky_relu"

    alpha: Real = 0.1

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.where(inputs[0] > 0, inputs[0], self.alpha * inputs[0])


class Sigmoid(_Pointwise):
    """1 / (1 + exp(-x))."""

    op: ClassVar = "sigmoid"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, -inputs[0])))


class Tanh(_Pointwise):
    """The hyperbolic tangent."""

    op: ClassVar = "tanh"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(np.tanh(inputs[0]))


class Mish(_Pointwise):
    """x * tanh(softplus(x))."""

    op: ClassVar = "mish"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0] * np.tanh(np.logaddexp(0, inputs[0])))


class Softmax(Op):
    """exp(x), normalised to sum to 1 along an axis."""

    op: ClassVar = "softmax"

    axis: Int = -1

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        need_axis(inputs[0], self.axis)
        return inputs[0]

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        powers = np.exp(inputs[0] - inputs[0].max(self.axis, keepdims=True))
        return np.asarray(powers / powers.sum(self.axis, keepdims=True))


class _Binary(_Pointwise):
    arity: ClassVar = 2
    function: ClassVar[np.ufunc]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        left, right = (spec.shape for spec in inputs)
        try:
            return Spec(np.broadcast_shapes(left, right))
        except ValueError:
            raise InputError(f"shapes {list(left)} and {list(right)} do not broadcast") from None

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self.function(*inputs))


class Add(_Binary):
    """The sum of two inputs, broadcast as in NumPy."""

    op: ClassVar = "add"
    function: ClassVar = np.add


class Subtract(_Binary):
    """The first input minus the second, broadcast as in NumPy."""

    op: ClassVar = "subtract"
    function: ClassVar = np.subtract


class Multiply(_Binary):
    """The product of two inputs, broadcast as in NumPy."""

    op: ClassVar = "multiply"
    function: ClassVar = np.multiply
