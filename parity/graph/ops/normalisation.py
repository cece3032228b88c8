"""Normalisation, and per-channel affine maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import Real
from parity.graph.ops.base import Op, Spec, WeightSpec, need_rank, per_channel


class _PerChannel(Op):
    layout: ClassVar = "channels"
    vectors: ClassVar[tuple[str, ...]]

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(need_rank(inputs[0], 2, 4))

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        shape = (inputs[0].shape[1],)
        return {name: WeightSpec(shape, never_negative=name == "variance") for name in self.vectors}


class BiasAdd(_PerChannel):
    """Adds one value to each channel."""

    op: ClassVar = "bias_add"
    vectors: ClassVar = ("bias",)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0] + per_channel(weights["bias"], inputs[0]))


class BatchNorm(_PerChannel):
    """Batch normalisation with stored statistics."""

    op: ClassVar = "batch_norm"
    vectors: ClassVar = ("gamma", "beta", "mean", "variance")

    epsilon: Annotated[Real, Field(gt=0)] = 1e-5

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
        return np.asarray((x - mean) / np.sqrt(variance + self.epsilon) * gamma + beta)
