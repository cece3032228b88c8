"""Normalisation, and per-channel affine maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Positive
from parity.errors import InputError
from parity.graph.ops.base import (
    Along,
    Dialectal,
    Op,
    Spec,
    WeightSpec,
    need_rank,
    per_channel,
)
from parity.graph.ops.windows import PositiveReal


class _PerChannel(Op):
    layout: ClassVar = "channels"
    vectors: ClassVar[tuple[str, ...]]
    ranks: ClassVar = (2, 4)

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        shape = (inputs[0].shape[1],)
        return {name: WeightSpec(shape, never_negative=name == "variance") for name in self.vectors}


class BiasAdd(_PerChannel):
    """Adds one value to each channel."""

    vectors: ClassVar = ("bias",)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0] + per_channel(weights["bias"], inputs[0]))


class BatchNorm(_PerChannel):
    """Batch normalisation with stored statistics. MXNet's own ``fix_gamma`` makes it ignore the
    stored gamma, as MXNet does by default.
    """

    vectors: ClassVar = ("gamma", "beta", "mean", "variance")
    own: ClassVar = {"fix_gamma": "mxnet"}

    epsilon: PositiveReal = 1e-5
    fix_gamma: bool = False

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        shape = specs["gamma"].shape
        # Small variances expose a wrong epsilon; gamma follows them to keep the gain near 1.
        deviation = 0.1 + 1.4 * random.uniform(size=shape) ** 2
        return {
            "gamma": deviation * random.uniform(0.6, 1.4, shape),
            "beta": random.standard_normal(shape) * 0.3,
            "mean": random.standard_normal(shape) * 0.3,
            "variance": deviation**2,
        }

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        x = inputs[0]
        gamma, beta, mean, variance = (per_channel(weights[name], x) for name in self.vectors)
        gain = 1 if self.fix_gamma else gamma
        return np.asarray((x - mean) / np.sqrt(variance + self.epsilon) * gain + beta)


class _Standardising(Dialectal):
    epsilon: PositiveReal = 1e-5

    def length(self, spec: Spec) -> int:
        """How many values gamma and beta have."""
        return spec.shape[1]

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        return dict.fromkeys(("gamma", "beta"), WeightSpec((self.length(inputs[0]),)))

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        shape = specs["gamma"].shape
        return {
            "gamma": random.uniform(0.6, 1.4, shape),
            "beta": random.standard_normal(shape) * 0.3,
        }

    def _standardised(self, x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        return np.asarray(centred / np.sqrt(x.var(-1, keepdims=True) + self.epsilon))

    def _by_group(self, x: Array, groups: int, weights: Tensors) -> Array:
        y = self._standardised(x.reshape(len(x), groups, -1))
        y = y.reshape(len(x), len(weights["gamma"]), -1)
        y = y * per_channel(weights["gamma"], y) + per_channel(weights["beta"], y)
        return np.asarray(y.reshape(x.shape))


class LayerNorm(_Standardising):
    """Gives the last axis mean 0 and variance 1, and then applies gamma and beta along it."""

    ranks: ClassVar = (2, 3, 4)

    def length(self, spec: Spec) -> int:
        return spec.shape[-1]

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self._standardised(inputs[0]) * weights["gamma"] + weights["beta"])


class InstanceNorm(_Standardising):
    """Gives each channel of each image mean 0 and variance 1, and then its gamma and beta."""

    layout: ClassVar = "channels"
    ranks: ClassVar = (4,)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return self._by_group(inputs[0], inputs[0].shape[1], weights)


class GroupNorm(_Standardising):
    """Gives each group of channels of each image mean 0 and variance 1. Gamma and beta have a
    value for each channel, but in MXNet one for each group.
    """

    layout: ClassVar = "channels"

    groups: Positive

    def length(self, spec: Spec) -> int:
        return self.groups if self._dialect == "mxnet" else spec.shape[1]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        shape = need_rank(inputs[0], 4)
        if shape[1] % self.groups:
            raise InputError(f"{self.groups} groups do not divide {shape[1]} channels")
        return Spec(shape)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return self._by_group(inputs[0], self.groups, weights)


class L2Normalize(Along, Dialectal):
    """Divides by the Euclidean length along an axis. ``epsilon`` is the least squared length in
    TensorFlow, the least length in Paddle and PyTorch, and is added to the squared length in MXNet.
    """

    epsilon: PositiveReal = 1e-12

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        squared = np.square(inputs[0]).sum(self.axis, keepdims=True)
        if self._dialect == "mxnet":
            return np.asarray(inputs[0] / np.sqrt(squared + self.epsilon))
        least = self.epsilon if self._dialect in ("paddle", "pytorch") else np.sqrt(self.epsilon)
        return np.asarray(inputs[0] / np.maximum(np.sqrt(squared), least))


class Lrn(Dialectal):
    """Local response normalisation: x / (offset + alpha * m) ^ beta, where m is the mean square
    over ``size`` neighbouring channels, padded with zeros. In TensorFlow m is the sum of squares.
    """

    layout: ClassVar = "channels"
    ranks: ClassVar = (4,)

    size: Positive = 5
    alpha: PositiveReal = 1e-4
    beta: PositiveReal = 0.75
    offset: PositiveReal = 1.0

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        squares = np.square(inputs[0])
        before, after = self.size // 2, (self.size - 1) // 2
        spans = (slice(max(c - before, 0), c + after + 1) for c in range(squares.shape[1]))
        sums = np.stack([squares[:, span].sum(1) for span in spans], 1)
        alpha = self.alpha if self._dialect == "tensorflow" else self.alpha / self.size
        return np.asarray(inputs[0] / (self.offset + alpha * sums) ** self.beta)
