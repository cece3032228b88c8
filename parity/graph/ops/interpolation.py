"""Which cells along one axis make up each resized value, and with what weights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from parity.arrays import Array


@dataclass(frozen=True)
class Taps:
    """For each resized value, a row of cells and a row of weights."""

    cells: Array
    weights: Array

    def apply(self, x: Array, axis: int) -> Array:
        """Resize one axis. A cell beyond the border stands for the border."""
        picked = np.moveaxis(x, axis, -1).take(self.cells.astype(int), -1, mode="clip")
        return np.asarray(np.moveaxis((picked * self.weights).sum(-1), -1, axis))


def nearest(positions: Array) -> Taps:
    """The cell in which each position lies."""
    return Taps(np.floor(positions)[:, None], np.ones((len(positions), 1)))


def linear(positions: Array) -> Taps:
    """The two cells around each position."""
    cells = np.floor(positions)[:, None] + np.arange(2)
    return Taps(cells, 1 - np.abs(cells - positions[:, None]))


def cubic(positions: Array, a: float) -> Taps:
    """The four cells around each position, by Keys's kernel with the coefficient ``a``."""
    cells = np.floor(positions)[:, None] + np.arange(-1, 3)
    d = np.abs(cells - positions[:, None])
    near, far = ((a + 2) * d - (a + 3)) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4)
    return Taps(cells, np.where(d <= 1, near, far))


def area(edges: Array, step: float) -> Taps:
    """The cells between neighbouring edges, each weighted by how much of it is covered."""
    starts, ends = edges[:-1, None], edges[1:, None]
    cells = np.floor(starts) + np.arange(np.ceil(step) + 1)
    covered = np.minimum(cells + 1, ends) - np.maximum(cells, starts)
    return Taps(cells, np.maximum(covered, 0) / step)


def inside(taps: Taps, length: int) -> Taps:
    """Drop the cells beyond the border, and scale the other weights to sum to 1."""
    weights = taps.weights * ((taps.cells >= 0) & (taps.cells < length))
    return Taps(taps.cells, weights / weights.sum(1, keepdims=True))
