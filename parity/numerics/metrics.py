"""Measures of the distance between two tensors."""

from __future__ import annotations

import math

import numpy as np

from parity.arrays import Array
from parity.documents.model import Model

INFINITE = 1e300  # stands for infinity, which strict JSON cannot hold


class Metrics(Model):
    """How far one output was from the wanted one. A wrong NaN or infinity is infinitely far."""

    max_abs: float
    max_rel: float
    """The largest error relative to its element, among elements that are not zero."""
    relative_l2: float
    cosine: float
    used: float
    """The share of the tolerance that was used. Above 1 is a mismatch."""
    top_k: float | None = None
    """The share of the wanted top k that is also in the top k that was got."""
    loss: float | None = None
    """For a quantised engine, its relative L2 distance from the native result."""
    allowed: float | None = None
    """The largest relative L2 error that would have passed."""

    def worst(self, other: Metrics) -> Metrics:
        """The worse of the two, field by field."""
        merged = {}
        for key, value in self:
            both = [v for v in (value, getattr(other, key)) if v is not None]
            merged[key] = (min if key in ("cosine", "top_k") else max)(both, default=None)
        return self.model_copy(update=merged)


def inner(one: Array, other: Array) -> float:
    """The sum of the products, in float64 and without a copy."""
    return float(np.einsum("i,i->", one.reshape(-1), other.reshape(-1), dtype=np.float64))


def rms(values: Array) -> float:
    """The root of the mean square; 0 for no values."""
    return math.sqrt(inner(values, values) / values.size) if values.size else 0.0


def peak(values: Array) -> float:
    """The largest magnitude; 0 for no values."""
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def finite_peak(values: Array) -> float:
    """The same among the finite values."""
    largest = peak(values)
    return largest if math.isfinite(largest) else peak(values[np.isfinite(values)])


def ratio(part: float, whole: float) -> float:
    """``part / whole``, where nothing of nothing is 0 and the result is always finite."""
    if part == 0:
        return 0.0
    return min(part / whole, INFINITE) if whole else INFINITE


def cosine(got: Array, want: Array, size: float) -> float:
    """The cosine similarity of two flat arrays. ``size`` is ``rms(want)``."""
    norms = rms(got) * size
    return min(inner(got, want) / got.size / norms, 1.0) if norms else float((got == want).all())


def measure(got: Array, want: Array, *, used: float) -> Metrics:
    """The metrics of two flat arrays of finite floats."""
    error, size = np.subtract(got, want, dtype=np.float64), rms(want)
    largest, typical = peak(error), rms(error)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        relative = np.divide(error, want, out=error)
    np.copyto(relative, 0, where=want == 0)
    return Metrics(
        max_abs=largest,
        max_rel=min(peak(relative), INFINITE),
        relative_l2=ratio(typical, size),
        cosine=cosine(got, want, size),
        used=min(used, INFINITE),
    )


def top_k_agreement(got: Array, want: Array, k: int) -> float:
    """The share of each row's k largest positions that the two have in common."""
    ours, theirs = (np.argsort(-x.astype(float), kind="stable")[..., :k] for x in (got, want))
    return float((ours[..., None] == theirs[..., None, :]).any(axis=-1).mean())
