"""Extending an image at its borders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Natural, Real, one_of
from parity.errors import InputError
from parity.graph.ops.base import Op, Spec, need_rank

_Mode = Literal["constant", "reflect", "symmetric", "edge"]


class Pad(Op):
    """Extends height and width by [top, bottom, left, right]: with ``value``, with a mirror image
    that leaves out the border (``reflect``) or repeats it (``symmetric``), or with the border's
    own values (``edge``).
    """

    layout: ClassVar = "channels"

    pads: tuple[Natural, Natural, Natural, Natural]
    mode: Annotated[_Mode, one_of("mode", get_args(_Mode))] = "constant"
    value: Real = 0.0

    def infer(self, inputs: Sequence[Spec]) -> Spec:
        batch, channels, high, wide = need_rank(inputs[0], 4)
        spare = min(high - max(self.pads[:2]), wide - max(self.pads[2:]))
        if (self.mode == "reflect" and spare < 1) or (self.mode == "symmetric" and spare < 0):
            raise InputError(f"cannot reflect {list(self.pads)} on an input of {high}x{wide}")
        return Spec((batch, channels, high + sum(self.pads[:2]), wide + sum(self.pads[2:])))

    def compute(self, inputs: Sequence[Array], weights: Tensors) -> Array:
        widths = [(0, 0), (0, 0), self.pads[:2], self.pads[2:]]
        if self.mode == "constant":
            return np.pad(inputs[0], widths, constant_values=np.float32(self.value))
        return np.pad(inputs[0], widths, self.mode)
