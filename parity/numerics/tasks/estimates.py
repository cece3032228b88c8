"""Adding up a metric batch by batch, with a 95% confidence interval."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol

import numpy as np

from parity.arrays import Array

Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """No samples stand for no value."""

    value: float = 0.0
    interval: tuple[float, float] | None = None
    samples: int = 0


class Estimator(Protocol):
    """The state of one metric on one output."""

    def add(self, got: Array, want: Array) -> None:
        """Take in some answers, with the native ones or the labels."""

    def estimate(self) -> Estimate:
        """From what has been added so far."""


@dataclass
class Mean:
    """Of the number that ``scorer`` gives to each sample."""

    scorer: Callable[[Array, Array], Any]
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    binary: bool = True

    def add(self, got: Array, want: Array) -> None:
        """Score a batch."""
        given = np.asarray(self.scorer(got, want))
        values = np.nan_to_num(given.astype(np.float64)).ravel()
        self.count += values.size
        self.total += float(values.sum())
        self.squares += float(values @ values)
        self.binary &= given.dtype.kind == "b" or not values.size

    def estimate(self) -> Estimate:
        """With Wilson's interval for a share, and else the normal one."""
        if not (n := self.count):
            return Estimate()
        mean = self.total / n
        if self.binary:
            centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
            half = Z * math.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
            return Estimate(mean, (max(centre - half, 0), min(centre + half, 1)), n)
        half = Z * math.sqrt(max(self.squares / n - mean**2, 0) / max(n - 1, 1))
        return Estimate(mean, (mean - half, mean + half) if n > 1 else None, n)
