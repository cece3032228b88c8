"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, need_rank
from parity.graph.ops.windows import Windowed, pair


class _Pool(Windowed):
    def model_post_init(self, context: Any, /) -> None:
        if "stride" not in self.model_fields_set:  # left unset, so that it follows a varied kernel
            vars(self)["stride"] = self.kernel

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        pads, (kh, kw) = self.pads(size), pair(self.kernel)
        if max(pads[:2]) >= kh or max(pads[2:]) >= kw:
            raise InputError("the padding should be smaller than the kernel")
        return Spec((batch, channels, *self.positions(size)))


class MaxPool(_Pool):
    """The largest value in each window. The stride defaults to the kernel."""

    op: ClassVar = "max_pool"

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(self.windows(inputs[0], -np.inf).max(axis=(4, 5)))


class AvgPool(_Pool):
    """The mean of each window. The stride defaults to the kernel."""

    op: ClassVar = "avg_pool"

    count_padding: bool = False

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        cells = self.windows(np.ones_like(inputs[0][:1, :1]), float(self.count_padding))
        return np.asarray(self.windows(inputs[0]).sum(axis=(4, 5)) / cells.sum(axis=(4, 5)))


class GlobalAvgPool(Op):
    """The mean over height and width, which stay as axes of size 1."""

    op: ClassVar = "global_avg_pool"
    layout: ClassVar = "channels"

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec((*need_rank(inputs[0], 4)[:2], 1, 1))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0].mean(axis=(2, 3), keepdims=True))
