"""The fixed input that every run gives an item, and what is kept of the result to judge drift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from parity.arrays import Array, Tensors
from parity.documents.model import Model
from parity.numerics.compare import FIRST_RUNS, Noise
from parity.numerics.sketch import decode, sketch

_FEW_VALUES = 1000
_RUNS_FOR_FEW = 8


def _is_sketch(text: str) -> str:
    decode(text)
    return text


Sketch = Annotated[str, AfterValidator(_is_sketch)]


class AnchorOutput(Model):
    """One output on the anchor input. The distances are L2 norms."""

    shape: tuple[int, ...]
    got: Sketch
    native: Sketch
    fp32_noise: float
    """How far float32 rounding can move it, as another order of summing does."""
    rebuild_noise: float
    """How far it was seen to move between runs, reloads and uncached rebuilds of this engine."""
    kernel_noise: float | None
    """How far other kernels of this precision can move it. None for integers."""


class Anchor(Model):
    """An item's result on its anchor input."""

    outputs: Mapping[str, AnchorOutput]
    kernels: str | None = None
    """A hash of the kernels, for a builder that picks them by timing and so may pick others."""


def _distance(one: Array, other: Array) -> float:
    if one.shape != other.shape:
        return 0.0
    with np.errstate(invalid="ignore"):
        difference = one.astype(np.float64) - other
    return float(np.linalg.norm(difference[np.isfinite(difference)]))


def _noise(source: Noise, name: str, size: int) -> float:
    spread = source.spread(name, FIRST_RUNS if size > _FEW_VALUES else _RUNS_FOR_FEW)
    return max((_distance(run, spread.plain) for run in spread.runs), default=0.0)


def anchor_outputs(
    got: Tensors,
    native: Tensors,
    *,
    twins: Sequence[Tensors],
    fp32: Noise,
    own: Noise,
    calibrator: bool,
) -> dict[str, AnchorOutput]:
    """Summarise the outputs. ``twins`` are this engine's other results on the same input."""
    found = {}
    for name, value in got.items():
        floats = value.dtype.kind == "f"
        kernel_noise = _noise(own, name, value.size) if floats else None
        if floats and calibrator:  # another build may quantise other tensors
            kernel_noise = max(kernel_noise or 0.0, 2 * _distance(value, native[name]))
        found[name] = AnchorOutput(
            shape=value.shape,
            got=sketch(value),
            native=sketch(native[name]),
            fp32_noise=_noise(fp32, name, value.size) if floats else 0.0,
            rebuild_noise=max((_distance(twin[name], value) for twin in twins), default=0.0),
            kernel_noise=kernel_noise,
        )
    return found
