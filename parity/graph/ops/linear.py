"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Positive
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, WeightSpec, need_broadcast, need_rank


class Dense(Op):
    """A fully connected layer over the last axis."""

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
    """The matrix product over the last two axes of two inputs, whose leading axes broadcast."""

    op: ClassVar = "matmul"
    arity: ClassVar = 2

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        left, right = (need_rank(spec, 2, 3, 4) for spec in inputs)
        rows, inner = left[:-3:-1] if self.transpose_a else left[-2:]
        other, columns = right[:-3:-1] if self.transpose_b else right[-2:]
        if inner != other:
            raise InputError(f"cannot multiply shapes {list(left)} and {list(right)}")
        return Spec((*need_broadcast(left[:-2], right[:-2]), rows, columns))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        left = inputs[0].swapaxes(-1, -2) if self.transpose_a else inputs[0]
        right = inputs[1].swapaxes(-1, -2) if self.transpose_b else inputs[1]
        return np.asarray(left @ right)
