"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Positive
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, WeightSpec, need_rank


class Dense(Op):
    """A fully connected layer over the last axis."""

    op: ClassVar = "dense"

    units: Positive
    bias: bool = False

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec((*need_rank(inputs[0], 2, 3, 4)[:-1], self.units))

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        matrix = {"weight": WeightSpec((self.units, inputs[0].shape[-1]), "OI")}
        return matrix | ({"bias": WeightSpec((self.units,))} if self.bias else {})

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0] @ weights["weight"].T + weights.get("bias", 0.0))


class MatMul(Op):
    """The matrix product over the last two axes of two inputs with equal leading axes."""

    op: ClassVar = "matmul"
    arity: ClassVar = 2

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        left = need_rank(inputs[0], 2, 3, 4)
        right = need_rank(inputs[1], len(left))
        if left[:-2] != right[:-2] or left[-1] != right[-2]:
            raise InputError(f"cannot multiply shapes {list(left)} and {list(right)}")
        return Spec((*left[:-1], right[-1]))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0] @ inputs[1])
