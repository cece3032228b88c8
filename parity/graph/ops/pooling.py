"""Pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, need_rank
from parity.graph.ops.windows import Pads, Pair, Windowed, crossed, pair

_COUNTING = ("mxnet", "pytorch")
_LOWEST = float(np.finfo(np.float32).min)


class _Pool(Windowed):
    ceil_mode: bool = False

    def model_post_init(self, context: Any, /) -> None:
        if "stride" not in self.model_fields_set:  # left unset, so that it follows a varied kernel
            vars(self)["stride"] = self.kernel

    def reach(self, size: Sequence[int]) -> Pads:
        top, bottom, left, right = self.pads(size)
        if self.ceil_mode:
            (kh, kw), (sh, sw) = pair(self.kernel), pair(self.stride)
            bottom += -max(size[0] + top + bottom - kh, 0) % sh
            right += -max(size[1] + left + right - kw, 0) % sw
            if self._dialect == "pytorch":
                bottom, right = bottom - sh * (bottom >= kh), right - sw * (right >= kw)
                bottom, right = max(bottom, 0), max(right, 0)
        return top, bottom, left, right

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        pads, (kh, kw) = self.pads(size), pair(self.kernel)
        if max(pads[:2]) >= kh or max(pads[2:]) >= kw:
            raise InputError("the padding should be smaller than the kernel")
        return Spec((batch, channels, *self.positions(size)))


class MaxPool(_Pool):
    """The largest value in each window. The stride defaults to the kernel. ``ceil_mode`` adds a
    last window that overhangs, even one that misses the input and so gives the lowest float32.
    PyTorch leaves that one out.
    """

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        cells = self.windows(np.ones_like(inputs[0][:1, :1])).any(axis=(4, 5))
        return np.where(cells, self.windows(inputs[0], -np.inf).max(axis=(4, 5)), _LOWEST)


class AvgPool(_Pool):
    """The mean of each window. The stride defaults to the kernel. ``count_padding: null`` is the
    framework's default: true in MXNet and PyTorch, and false elsewhere. Paddle counts no more
    padding after the input than there is before it. ``ceil_mode`` adds a last window whose overhang
    never counts. If it misses the input it gives 0, or NaN where Paddle counts no cells, and
    PyTorch leaves it out.
    """

    count_padding: bool | None = False

    def _cells(self, size: Sequence[int], axis: int) -> Array:
        """How many cells each window counts along one axis; negative if it starts beyond them."""
        before, after = self.pads(size)[2 * axis : 2 * axis + 2]
        starts = np.arange(self.positions(size)[axis]) * pair(self.stride)[axis] - before
        ends = starts + pair(self.kernel)[axis]
        if self.count_padding or (self.count_padding is None and self._dialect in _COUNTING):
            last = size[axis] + (before if self._dialect == "paddle" else after)
            return np.asarray(np.minimum(ends, last) - starts)
        return np.asarray(np.minimum(ends, size[axis]) - np.maximum(starts, 0))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        size = inputs[0].shape[2:]
        cells = np.outer(self._cells(size, 0), self._cells(size, 1))
        divisor = cells if self._dialect == "paddle" else np.maximum(cells, 1)
        return np.asarray(self.windows(inputs[0]).sum(axis=(4, 5)) / divisor)


class _GlobalPool(Op):
    layout: ClassVar = "channels"

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec((*need_rank(inputs[0], 4)[:2], 1, 1))


class GlobalAvgPool(_GlobalPool):
    """The mean over height and width, which stay as axes of size 1."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0].mean(axis=(2, 3), keepdims=True))


class GlobalMaxPool(_GlobalPool):
    """The largest value over height and width, which stay as axes of size 1."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return np.asarray(inputs[0].max(axis=(2, 3), keepdims=True))


def adapt(x: Array, size: Sequence[int], combine: Callable[..., Array]) -> Array:
    """Divide height and width into equal parts, and combine the cells that each part touches."""
    for axis, parts in enumerate(size, 2):
        length = x.shape[axis]
        spans = (range(i * length // parts, -(-(i + 1) * length // parts)) for i in range(parts))
        x = np.stack([combine(x.take(span, axis), axis) for span in spans], axis)
    return x


class _AdaptivePool(Op):
    layout: ClassVar = "channels"

    size: Pair

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        return Spec((*need_rank(inputs[0], 4)[:2], *pair(self.size)))

    def work(self, inputs: Sequence[Spec], result: Spec) -> int:
        return crossed(inputs[0], result)


class AdaptiveAvgPool(_AdaptivePool):
    """Divides the image into ``size`` equal parts, and gives the mean of the cells each touches."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return adapt(inputs[0], pair(self.size), np.mean)


class AdaptiveMaxPool(_AdaptivePool):
    """Divides the image into ``size`` equal parts, and gives the largest cell that each touches."""

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        return adapt(inputs[0], pair(self.size), np.max)
