"""Ops whose results are positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Int, Positive
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, reduced


class _Extreme(Op):
    jumps: ClassVar = True

    axis: Int = -1
    keepdims: bool = False

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec(reduced(inputs[0], [self.axis], keep=self.keepdims), "int32")

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        find = getattr(np, self.op)
        return np.asarray(find(inputs[0], self.axis, keepdims=self.keepdims), np.int32)


class ArgMax(_Extreme):
    """The first position of the largest value along an axis, as int32."""

    op: ClassVar = "argmax"


class ArgMin(_Extreme):
    """The first position of the smallest value along an axis, as int32."""

    op: ClassVar = "argmin"


class TopK(Op):
    """The positions of the k largest values along the last axis, largest first, as int32."""

    jumps: ClassVar = True

    k: Positive

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        *leading, last = inputs[0].shape
        if self.k > last:
            raise InputError(f"k is {self.k}, but the last axis has size {last}")
        return Spec((*leading, self.k), "int32")

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.argsort(-inputs[0], kind="stable")[..., : self.k].astype(np.int32)
