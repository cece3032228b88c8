"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from parity.arrays import Array, Tensors
from parity.documents.model import Positive, Real
from parity.errors import InputError
from parity.graph.ops.base import Spec, WeightSpec, need_rank, per_channel
from parity.graph.ops.windows import Pair, Windowed, pair


class _Convolution(Windowed):
    bias: bool = False
    gain: Annotated[Real, Field(gt=0)] = 1.0

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        values = super().seed(specs, random)
        return values | {"weight": values["weight"] * self.gain}

    def _with_bias(self, kernel: WeightSpec, filters: int) -> dict[str, WeightSpec]:
        return {"weight": kernel} | ({"bias": WeightSpec((filters,))} if self.bias else {})

    def _add_bias(self, y: Array, weights: Tensors) -> Array:
        return y + per_channel(weights["bias"], y) if self.bias else y


class _Forward(_Convolution):
    dilation: Pair = (1, 1)

    def spacing(self) -> tuple[int, int]:
        return pair(self.dilation)

    def grouping(self, channels: int) -> tuple[int, int]:
        """The number of filters and of groups."""
        raise NotImplementedError

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        filters, groups = self.grouping(channels)
        if channels % groups or filters % groups:
            raise InputError(
                f"{groups} groups do not divide {channels} channels and {filters} filters"
            )
        return Spec((batch, filters, *self.positions(size)))

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        channels = inputs[0].shape[1]
        filters, groups = self.grouping(channels)
        kernel = WeightSpec((filters, channels // groups, *pair(self.kernel)), "OIHW")
        return self._with_bias(kernel, filters)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        filters, groups = self.grouping(inputs[0].shape[1])
        view = self.windows(inputs[0])
        batch, _, rows, columns = view.shape[:4]
        patches = view.transpose(0, 1, 4, 5, 2, 3).reshape(batch, groups, -1, rows * columns)
        y = weights["weight"].reshape(groups, filters // groups, -1) @ patches
        return self._add_bias(y.reshape(batch, filters, rows, columns), weights)


class Conv2d(_Forward):
    """Cross-correlation over height and width."""

    op: ClassVar = "conv2d"

    filters: Positive
    groups: Positive = 1

    def grouping(self, channels: int) -> tuple[int, int]:
        return self.filters, self.groups


class DepthwiseConv2d(_Forward):
    """A convolution of each channel on its own, with ``multiplier`` filters for each."""

    op: ClassVar = "depthwise_conv2d"

    multiplier: Positive = 1

    def grouping(self, channels: int) -> tuple[int, int]:
        return channels * self.multiplier, channels


class Conv2dTranspose(_Convolution):
    """The adjoint of a convolution. Padding crops the result; ``same`` gives size x stride."""

    op: ClassVar = "conv2d_transpose"

    filters: Positive

    def same_total(self, size: int, extent: int, stride: int) -> int:
        return extent - stride

    def _uncropped(self, size: Sequence[int]) -> tuple[int, int]:
        (kh, kw), (sh, sw) = pair(self.kernel), pair(self.stride)
        if kh < sh or kw < sw:
            raise InputError("the stride is larger than the kernel, where frameworks disagree")
        return (size[0] - 1) * sh + kh, (size[1] - 1) * sw + kw

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, _, *size = need_rank(inputs[0], 4)
        high, wide = self._uncropped(size)
        top, bottom, left, right = self.pads(size)
        if high <= top + bottom or wide <= left + right:
            raise InputError(f"the padding crops away the whole result of {high}x{wide}")
        return Spec((batch, self.filters, high - top - bottom, wide - left - right))

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        kernel = WeightSpec((inputs[0].shape[1], self.filters, *pair(self.kernel)), "IOHW")
        return self._with_bias(kernel, self.filters)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        batch, _, rows, columns = inputs[0].shape
        high, wide = self._uncropped((rows, columns))
        sh, sw = pair(self.stride)
        taps = np.einsum("nchw,cokl->klnohw", inputs[0], weights["weight"], optimize=True)
        y = np.zeros((batch, self.filters, high, wide))
        for i, j in np.ndindex(*pair(self.kernel)):
            y[:, :, i : i + rows * sh : sh, j : j + columns * sw : sw] += taps[i, j]
        top, bottom, left, right = self.pads((rows, columns))
        return self._add_bias(y[:, :, top : high - bottom, left : wide - right], weights)
