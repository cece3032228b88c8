"""Changing the height and width of an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from parity.arrays import Array, Tensors
from parity.documents.model import Positive
from parity.graph.ops.base import Op, Spec, need_rank


class Upsample(Op):
    """Repeats each row and column ``factor`` times."""

    op: ClassVar = "upsample"
    layout: ClassVar = "channels"

    factor: Positive = 2

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, high, wide = need_rank(inputs[0], 4)
        return Spec((batch, channels, high * self.factor, wide * self.factor))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return inputs[0].repeat(self.factor, 2).repeat(self.factor, 3)
