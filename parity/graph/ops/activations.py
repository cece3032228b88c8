"""Activations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Real
from parity.errors import InputError
from parity.graph.ops.base import Dialectal, Op, Spec, WeightSpec, per_channel
from parity.graph.ops.unary import Pointwise, erf


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


class Relu(Pointwise):
    """max(x, 0)."""

    def apply(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0))


class Relu6(Pointwise):
    """x, held between 0 and 6."""

    def apply(self, x: Array) -> Array:
        return np.clip(x, 0, 6)


class Clip(Pointwise):
    """x, held between ``min`` and ``max``, of which one may be left out."""

    min: Real | None = None
    max: Real | None = None

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        if self.min is None and self.max is None:
            raise InputError("needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f"min {self.min} is above max {self.max}")
        return inputs[0]

    def apply(self, x: Array) -> Array:
        return np.clip(x, self.min, self.max)


class LeakyRelu(Pointwise):
    """x where it is positive, and alpha times x elsewhere."""

    alpha: Real = 0.1

    def apply(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * x)


class Prelu(Op):
    """x where it is positive, and its channel's weight times x elsewhere; 2-D or 4-D."""

    layout: ClassVar = "channels"
    ranks: ClassVar = (2, 4)

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        return {"weight": WeightSpec((inputs[0].shape[1],))}

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        # Slopes above 1 expose an implementation as max(x, slope * x).
        return {"weight": random.uniform(-0.5, 1.5, specs["weight"].shape)}

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        x = inputs[0]
        return np.where(x > 0, x, per_channel(weights["weight"], x) * x)


class Elu(Pointwise):
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

    alpha: Real = 1.0

    def apply(self, x: Array) -> Array:
        return _elu(x, self.alpha)


class Selu(Pointwise):
    """1.0507 times the ELU with an alpha of 1.6733."""

    def apply(self, x: Array) -> Array:
        return 1.0507009873554805 * _elu(x, 1.6732632423543772)


class Gelu(Pointwise):
    """x times the normal distribution function, or if ``approximate`` its form with tanh."""

    approximate: bool = False

    def apply(self, x: Array) -> Array:
        if self.approximate:
            return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
        return np.asarray(x / 2 * (1 + erf(x / math.sqrt(2))))


class Sigmoid(Pointwise):
    """1 / (1 + exp(-x))."""

    def apply(self, x: Array) -> Array:
        return _sigmoid(x)


class HardSigmoid(Pointwise, Dialectal):
    """x / 6 + 0.5, held between 0 and 1. In MXNet the slope is 0.2."""

    def apply(self, x: Array) -> Array:
        slope = 0.2 if self._dialect == "mxnet" else 1 / 6
        return np.clip(x * slope + 0.5, 0, 1)


class Silu(Pointwise):
    """x * sigmoid(x)."""

    def apply(self, x: Array) -> Array:
        return np.asarray(x * _sigmoid(x))


class HardSwish(Pointwise):
    """x * relu6(x + 3) / 6."""

    def apply(self, x: Array) -> Array:
        return np.asarray(x * np.clip(x + 3, 0, 6) / 6)


class Tanh(Pointwise):
    """The hyperbolic tangent."""

    def apply(self, x: Array) -> Array:
        return np.asarray(np.tanh(x))


class Softplus(Pointwise):
    """log(1 + exp(x))."""

    def apply(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(0, x))


class Softsign(Pointwise):
    """x / (1 + abs(x))."""

    def apply(self, x: Array) -> Array:
        return np.asarray(x / (1 + np.abs(x)))


class Mish(Pointwise):
    """x * tanh(softplus(x))."""

    def apply(self, x: Array) -> Array:
        return np.asarray(x * np.tanh(np.logaddexp(0, x)))
