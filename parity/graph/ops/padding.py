"""Extending an image at its borders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Natural, Real, one_of
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, need_rank


class Pad(Op):
    """Extends height and width by [top, bottom, left, right]."""

    op: ClassVar = "pad"
    layout: ClassVar = "channels"

    pads: tuple[Natural, Natural, Natural, Natural]
    mode: Annotated[Literal["constant", "reflect"], one_of("mode", ("constant", "reflect"))] = (
        "constant"
    )
    value: Real = 0.0

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, high, wide = need_rank(inputs[0], 4)
        if self.mode == "reflect" and (max(self.pads[:2]) >= high or max(self.pads[2:]) >= wide):
            raise InputError(f"cannot reflect {list(self.pads)} on an input of {high}x{wide}")
        return Spec((batch, channels, high + sum(self.pads[:2]), wide + sum(self.pads[2:])))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        widths = [(0, 0), (0, 0), self.pads[:2], self.pads[2:]]
        if self.mode == "reflect":
            return np.pad(inputs[0], widths, "reflect")
        return np.pad(inputs[0], widths, constant_values=np.float32(self.value))
