"""Where and by how much a tensor is wrong, in few enough numbers to keep in a record."""

from __future__ import annotations

import numpy as np
from pydantic import model_validator

from parity.arrays import Array
from parity.documents.model import Model
from parity.errors import InputError

_CELLS = 32
_DECADES = 10


class Picture(Model):
    """The absolute errors of one output."""

    shape: tuple[int, ...]
    edges: tuple[float, ...]
    """The upper edge of each bar of the histogram. The first bar starts at zero."""
    counts: tuple[int, ...]
    nonfinite: int
    """How many elements differ in being NaN or infinite. The map shows them as None."""
    axes: tuple[int, ...]
    """The one or two axes that the map shows; it holds the worst error over all others."""
    map: tuple[tuple[float | None, ...], ...]

    @model_validator(mode="after")
    def _check(self) -> Picture:
        if len(self.edges) != len(self.counts) or not self.map:
            raise InputError("the histogram or the map is incomplete")
        return self


def picture(got: Array, want: Array) -> Picture | None:
    """None unless the two have the same shape, and elements."""
    if got.shape != want.shape or not want.size:
        return None
    got, want = np.atleast_1d(got).astype(np.float64), np.atleast_1d(want).astype(np.float64)
    with np.errstate(invalid="ignore"):
        error = np.where((got == want) | (np.isnan(got) & np.isnan(want)), 0, np.abs(got - want))
    error[np.isnan(error)] = np.inf
    finite = error[np.isfinite(error)]
    top = np.ceil(2 * np.log10(finite.max(initial=0) or 1)) / 2
    edges = 10 ** np.linspace(top - _DECADES + 0.5, top, 2 * _DECADES)
    bars = np.minimum(np.searchsorted(edges, finite), len(edges) - 1)

    axes = tuple(sorted(np.argsort([-_unevenness(error, a) for a in range(error.ndim)])[:2]))
    plane = np.atleast_2d(error.max(axis=tuple(set(range(error.ndim)) - set(axes))))
    for axis, size in enumerate(plane.shape):
        starts = np.unique(np.arange(_CELLS) * size // _CELLS)
        plane = np.maximum.reduceat(plane, starts, axis)
    return Picture(
        shape=want.shape,
        edges=tuple(float(f"{edge:.3g}") for edge in edges),
        counts=tuple(np.bincount(bars, minlength=len(edges)).tolist()),
        nonfinite=error.size - finite.size,
        axes=tuple(map(int, axes)),
        map=tuple(tuple(float(f"{v:.2g}") if v < np.inf else None for v in row) for row in plane),
    )


def _unevenness(error: Array, axis: int) -> float:
    """How strongly the error depends on the position along this axis; longer axes break ties."""
    others = tuple(other for other in range(error.ndim) if other != axis)
    bounded = np.minimum(error, error[np.isfinite(error)].max(initial=0) or 1)
    profile = bounded.mean(axis=others)
    spread = float(profile.std() / profile.mean()) if profile.any() else 0.0
    return round(spread, 1) + 0.05 * (1 - 1 / len(profile))
