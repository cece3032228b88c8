"""Convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Positive, one_of
from parity.errors import InputError
from parity.graph.ops.base import Spec, WeightSpec, need_rank, per_channel
from parity.graph.ops.windows import NaturalPair, Pads, Pair, PositiveReal, Windowed, pair


class _Convolution(Windowed):
    bias: bool = False
    gain: PositiveReal = 1.0
    dilation: Pair = (1, 1)

    def spacing(self) -> tuple[int, int]:
        return (1, 1) if self._paddles_same() else pair(self.dilation)

    def _paddles_same(self) -> bool:
        return self._dialect == "paddle" and self.padding == "same"

    def seed(self, specs: dict[str, WeightSpec], random: np.random.RandomState) -> Tensors:
        values = super().seed(specs, random)
        return values | {"weight": values["weight"] * self.gain}

    def _with_bias(self, kernel: WeightSpec, filters: int) -> dict[str, WeightSpec]:
        return {"weight": kernel} | ({"bias": WeightSpec((filters,))} if self.bias else {})

    def _add_bias(self, y: Array, weights: Tensors) -> Array:
        return y + per_channel(weights["bias"], y) if self.bias else y


def _need_groups(groups: int, channels: int, filters: int) -> None:
    if channels % groups or filters % groups:
        raise InputError(f"{groups} groups do not divide {channels} channels and {filters} filters")


class _Forward(_Convolution):
    own: ClassVar = {"data_format": "paddle"}

    data_format: Annotated[Literal["NCHW", "NHWC"], one_of("data_format", ("NCHW", "NHWC"))] = (
        "NCHW"
    )

    def grouping(self, channels: int) -> tuple[int, int]:
        """The number of filters and of groups."""
        raise NotImplementedError

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        filters, groups = self.grouping(channels)
        _need_groups(groups, channels, filters)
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
    """Cross-correlation over height and width.
    Paddle ignores the dilation under ``padding: same``. Its own ``data_format`` is the layout in
    which it convolves, whatever the case's.
    """

    filters: Positive
    groups: Positive = 1

    def grouping(self, channels: int) -> tuple[int, int]:
        return self.filters, self.groups


class DepthwiseConv2d(_Forward):
    """A convolution of each channel on its own, with ``multiplier`` filters for each.
    Paddle ignores the dilation under ``padding: same``. Its own ``data_format`` is the layout in
    which it convolves, whatever the case's.
    """

    multiplier: Positive = 1

    def grouping(self, channels: int) -> tuple[int, int]:
        return channels * self.multiplier, channels


class Conv2dTranspose(_Convolution):
    """The adjoint of a convolution. Padding crops the result; ``same`` gives size x stride.
    Either ``output_padding`` or ``output_size`` chooses among the sizes that the convolution maps
    to the input's. Paddle's ``same`` ignores the dilation, and crops what a convolution of the
    input would pad.
    """

    filters: Positive
    groups: Positive = 1
    output_padding: NaturalPair = (0, 0)
    output_size: Pair | None = None

    def _paddles_same(self) -> bool:
        return super()._paddles_same() and self.output_size is None

    def _spread(self, size: Sequence[int]) -> list[int]:
        """The height and width that the taps cover."""
        axes = zip(size, pair(self.stride), self.extent(), strict=True)
        return [(n - 1) * stride + extent for n, stride, extent in axes]

    def _size(self, size: Sequence[int]) -> list[int]:
        """The result's height and width."""
        if self.output_size is not None:
            return list(pair(self.output_size))
        if self.padding == "same" and not self._paddles_same():
            return [n * stride for n, stride in zip(size, pair(self.stride), strict=True)]
        axes = zip(self._cropped(size), pair(self.output_padding), strict=True)
        return [n + extra for n, extra in axes]

    def _cropped(self, size: Sequence[int]) -> tuple[int, int]:
        (high, wide), (top, bottom, left, right) = self._spread(size), self.pads(size)
        return high - top - bottom, wide - left - right

    def _extra(self, size: Sequence[int]) -> tuple[int, int]:
        """The rows and columns that the result has beyond the cropped taps."""
        (high, wide), (rows, columns) = self._size(size), self._cropped(size)
        return high - rows, wide - columns

    def pads(self, size: Sequence[int]) -> Pads:
        if self.padding != "same" or self._paddles_same():
            return super().pads(size)
        axes = zip(self._spread(size), self._size(size), strict=True)
        high, wide = (max(spread - wanted, 0) for spread, wanted in axes)
        return high // 2, high - high // 2, wide // 2, wide - wide // 2

    def spelled_out(self, size: Sequence[int]) -> dict[str, Any]:
        return super().spelled_out(size) | {"output_padding": self._extra(size)}

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, *size = need_rank(inputs[0], 4)
        _need_groups(self.groups, channels, self.filters)
        if any(pair(self.output_padding)) and (self.output_size or self.padding == "same"):
            raise InputError("output_padding goes with neither output_size nor same padding")
        if min(self._cropped(size)) < 1:
            high, wide = self._spread(size)
            raise InputError(f"the padding crops away the whole result of {high}x{wide}")
        for axis, stride in enumerate(pair(self.stride)):
            if pair(self.output_padding)[axis] >= stride:
                raise InputError("output_padding should be smaller than the stride")
            same = self.padding == "same"
            least = (size[axis] - 1) * stride + 1 if same else self._cropped(size)[axis]
            if self.output_size and not least <= pair(self.output_size)[axis] < least + stride:
                side = ("height", "width")[axis]
                raise InputError(f"output_size needs a {side} from {least} to {least + stride - 1}")
        return Spec((batch, self.filters, *self._size(size)))

    def work(self, inputs: Sequence[Spec], result: Spec) -> int:
        batch, _, *size = inputs[0].shape
        taps = math.prod((*pair(self.kernel), *size))
        return batch * self.filters * max(math.prod(self._spread(size)), taps)

    def weights(self, inputs: Sequence[Spec]) -> dict[str, WeightSpec]:
        shape = (inputs[0].shape[1], self.filters // self.groups, *pair(self.kernel))
        return self._with_bias(WeightSpec(shape, "IOHW"), self.filters)

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        batch, channels, rows, columns = inputs[0].shape
        size, kernel = (rows, columns), pair(self.kernel)
        (sh, sw), (dh, dw) = pair(self.stride), self.spacing()
        x = inputs[0].reshape(batch, self.groups, -1, *size)
        weight = weights["weight"].reshape(self.groups, channels // self.groups, -1, *kernel)
        taps = np.einsum("ngchw,gcokl->klngohw", x, weight, optimize=True)
        y = np.zeros((batch, self.filters, *np.add(self._spread(size), self._extra(size))))
        for i, j in np.ndindex(*kernel):
            cells = y[:, :, i * dh :: sh, j * dw :: sw][:, :, :rows, :columns]
            cells += taps[i, j].reshape(cells.shape)
        (top, _, left, _), (high, wide) = self.pads(size), self._size(size)
        return self._add_bias(y[:, :, top : top + high, left : left + wide], weights)
