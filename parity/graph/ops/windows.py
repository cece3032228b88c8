"""The geometry that convolution and pooling share."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter

from parity.arrays import Array
from parity.documents.model import Natural, Positive, Real
from parity.errors import InputError
from parity.graph.ops.base import Dialectal, Spec
from parity.names import choose

Pads = tuple[int, int, int, int]
"""Top, bottom, left, right."""

_Number = TypeVar("_Number", int, float)
_AMOUNTS = TypeAdapter(list[Natural])


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return (value, value)
    if len(value) != 2:
        raise InputError(f"should be one number or [height, width]; got {list(value)}")
    return value


def _padding(value: Any) -> Any:
    if isinstance(value, str) and not value.strip().isdigit():
        return "same" if choose("padding", value, ("same", "valid")) == "same" else (0, 0, 0, 0)
    amounts = _AMOUNTS.validate_python(value if isinstance(value, list | tuple) else [value])
    if len(amounts) not in (1, 2, 4):
        raise InputError(
            "should be same, valid, one number, [height, width] or [top, bottom, left, right]"
        )
    return tuple(amount for amount in amounts for _ in range(4 // len(amounts)))


PositiveReal = Annotated[Real, Field(gt=0)]
Pair = Annotated[Positive | tuple[Positive, Positive], BeforeValidator(_pair)]
NaturalPair = Annotated[Natural | tuple[Natural, Natural], BeforeValidator(_pair)]
ScalePair = Annotated[PositiveReal | tuple[PositiveReal, PositiveReal], BeforeValidator(_pair)]
Padding = Annotated[
    Literal["same", "valid"] | int | tuple[int, int] | Pads, PlainValidator(_padding)
]


def crossed(old: Spec, new: Spec) -> int:
    """The size of an image between the two, whose height has changed and whose width has not."""
    return math.prod(new.shape[:3]) * old.shape[3]


def pair(value: _Number | tuple[_Number, _Number]) -> tuple[_Number, _Number]:
    """Height and width from an attribute that may give one number for both."""
    return value if isinstance(value, tuple) else (value, value)


class Windowed(Dialectal, ABC):
    """An op that slides a window over height and width."""

    layout: ClassVar = "channels"

    kernel: Pair
    """One number or [height, width]."""
    stride: Pair = (1, 1)
    """One number or [height, width]."""
    padding: Padding = (0, 0, 0, 0)
    """same, valid, one number, [height, width] or [top, bottom, left, right]."""

    def spacing(self) -> tuple[int, int]:
        """The distance between neighbouring taps."""
        return (1, 1)

    def extent(self) -> tuple[int, int]:
        """The height and width that one window covers."""
        (kh, kw), (dh, dw) = pair(self.kernel), self.spacing()
        return (kh - 1) * dh + 1, (kw - 1) * dw + 1

    def same_total(self, size: int, extent: int, stride: int) -> int:
        """How much ``padding: same`` adds along one axis."""
        return max((-(-size // stride) - 1) * stride + extent - size, 0)

    def pads(self, size: Sequence[int]) -> Pads:
        """The padding for an input of this height and width. An odd cell goes at the end."""
        if self.padding == "same":
            high, wide = map(self.same_total, size, self.extent(), pair(self.stride))
            return high // 2, high - high // 2, wide // 2, wide - wide // 2
        top, bottom, left, right = _padding(self.padding)
        return top, bottom, left, right

    def spelled_out(self, size: Sequence[int]) -> dict[str, Any]:
        """The attributes that stand in for ``padding: same`` in a framework without it."""
        return {"padding": self.pads(size)}

    def reach(self, size: Sequence[int]) -> Pads:
        """How far beyond the input a window may extend."""
        return self.pads(size)

    def positions(self, size: Sequence[int]) -> tuple[int, int]:
        """How many windows fit down and across."""
        top, bottom, left, right = self.reach(size)
        high, wide = size[0] + top + bottom, size[1] + left + right
        (eh, ew), (sh, sw) = self.extent(), pair(self.stride)
        if high < eh or wide < ew:
            raise InputError(f"a {eh}x{ew} window does not fit the padded input of {high}x{wide}")
        return (high - eh) // sh + 1, (wide - ew) // sw + 1

    def work(self, inputs: Sequence[Spec], result: Spec) -> int:
        batch, channels, high, wide = inputs[0].shape
        top, bottom, left, right = self.reach((high, wide))
        taps = math.prod((*pair(self.kernel), *result.shape[2:]))
        return batch * channels * max((high + top + bottom) * (wide + left + right), taps)

    def windows(self, x: Array, fill: float = 0.0) -> Array:
        """A view with axes batch, channel, row, column, kernel row, kernel column."""
        top, bottom, left, right = self.reach(x.shape[2:])
        padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
        (sh, sw), (dh, dw) = pair(self.stride), self.spacing()
        view = sliding_window_view(padded, self.extent(), axis=(2, 3))
        return view[:, :, ::sh, ::sw, ::dh, ::dw]
