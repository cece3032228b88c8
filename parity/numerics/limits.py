"""The last step of a comparison: holding one output to limits that are known already.

``compare`` derives the limits and calls this. It is pasted into reproducers, so it may need NumPy
alone, on Python 3.10. A check gives None, or a finding: a dict of the fields of a ``Mismatch``.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parity.arrays import Array
from parity.numerics.metrics import cosine, finite_peak, inner, peak, ratio, rms

Finding = dict[str, Any]

# A value at float32's end stands for "nothing", as the maximum of an empty window does. Where both
# sides have it, or one has the infinity beside it, it must not set the scale that the other
# values are held to.
FLOAT_END = 3e38

# A few values can be small by chance, or far off by chance. So an output of fewer elements than
# this has its loss measured against at least a quarter as many values of typical size.
_FEW = 64

# Where rounding explains them, this share of the elements may lie beyond a ceiling.
_STRAYS = 1e-4


class Limits(NamedTuple):
    """The largest error of each element, the largest root-mean-square error, the least cosine."""

    each: Array | float = 0.0
    rms: float = np.inf
    cosine: float | None = None
    rounding: Array | float = np.inf  # what rounding explains, which a ceiling may cut to `each`
    slices: Sequence[Array] = ()  # for each axis, the root-mean-square error of each slice
    gains: Sequence[tuple[Array | None, float]] = ()  # see `Difference.direction`


def structure_fault(got: Array | None, want: Array) -> Finding | None:
    """The output has to exist, with the wanted shape and dtype."""
    if got is None:
        return {"kind": "missing", "message": "is missing"}
    if got.shape != want.shape:
        message = f"has shape {list(got.shape)}, wanted {list(want.shape)}"
        return {"kind": "shape", "message": message}
    if got.dtype != want.dtype:
        return {"kind": "dtype", "message": f"has dtype {got.dtype}, wanted {want.dtype}"}
    return None


def unsaturated(got: Array, want: Array | None) -> Array:
    """Where float32's last value is wanted, as from an empty window, fp16's own is as right."""
    if want is None or (got.shape, got.dtype.kind) != (want.shape, "f"):
        return got
    ends = np.isfinite(want) & (np.abs(want) > FLOAT_END)
    if not ends.any():
        return got
    largest = float(np.finfo(np.float16).max)
    return np.where(ends & (got == np.sign(want) * largest), want, got).astype(got.dtype)


def absolute_error(got: Array, want: Array) -> Array:
    """Absolute differences; 0 where either side is not finite."""
    return np.asarray(np.abs(signed_error(got, want)))


def signed_error(got: Array, want: Array) -> Array:
    """Differences, as float64; 0 where either side is not finite."""
    with np.errstate(invalid="ignore"):
        error = np.subtract(got, want, dtype=np.float64)
    finite = np.isfinite(error)
    return np.asarray(error) if finite.all() else np.where(finite, error, 0.0)


def slice_means(values: Array) -> list[Array]:
    """For each axis, the mean of each slice along it."""
    found = []
    while values.ndim:
        found.append(values.reshape(len(values), -1).mean(axis=1))
        values = values.mean(axis=0)
    return found


def gain(error: Array, direction: Array) -> float:
    """The multiple of ``direction`` that fits the error best."""
    return inner(error, direction) / inner(direction, direction)


class Difference:
    """Two float arrays of one shape. Their ``ends``, where both mean "nothing", count as 0."""

    def __init__(self, got: Array, want: Array) -> None:
        self.ends: Array | None = None
        if finite_peak(want) > FLOAT_END:
            with np.errstate(invalid="ignore", over="ignore"):
                alike = np.isfinite(want) & (got * np.sign(want) > FLOAT_END)
            self.ends = ends = alike & (np.abs(want) > FLOAT_END)
            got, want = np.where(ends, 0, got), np.where(ends, 0, want)
        self.got, self.want = got, want
        self.finite = np.isfinite(got) & np.isfinite(want)
        whole = self.finite.all()
        self.ours, self.theirs = (v.reshape(-1) if whole else v[self.finite] for v in (got, want))

    def direction(self, skip: Array | None = None) -> Array:
        """What a wrong scale would scale: the wanted values, or what a block adds to its input."""
        return signed_error(self.want, np.zeros(()) if skip is None else skip)

    def judge(self, limits: Limits) -> tuple[float, Finding | None]:
        """The share of the limits that is used, and the first of them that is broken."""
        got, want = self.got, self.want
        signed = signed_error(got, want)
        error = np.abs(signed)
        error_rms = rms(error)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shares = error / limits.each
            np.copyto(shares, 0, where=error == 0)
            if 0 < np.count_nonzero(shares > 1) <= _STRAYS * shares.size:
                stray = (shares > 1) & np.isfinite(limits.rounding)
                shares = np.where(stray, error / limits.rounding, shares)
        shaped, pattern = self._pattern(signed, limits)
        used = max(peak(shares), ratio(error_rms, limits.rms), shaped)

        strange = ~self.finite & (got != want) & ~(np.isnan(got) & np.isnan(want))
        if strange.any():
            words = "differ in being NaN or infinite"
            return used, _fault("nonfinite", words, got, want, strange, strange.argmax())
        if (shares > 1).any():
            at, kind, words = shares.argmax(), "values", "are out of tolerance"
            explained = np.isfinite(limits.rounding) & (error <= limits.rounding)
            if explained.all() and error_rms <= limits.rms:
                kind, words = "ceiling", "are beyond the ceiling"
            allowed = np.broadcast_to(limits.each, error.shape).flat[at]
            return used, _fault(kind, words, got, want, shares > 1, at, allowed)
        if error_rms > limits.rms:
            words = (
                f"are off by more than the {limits.rms:.3g} allowed on average "
                f"(root-mean-square error {error_rms:.3g})"
            )
            bad = error > limits.rms
            return used, _fault("values", words, got, want, bad, error.argmax(), limits.rms)
        if pattern:
            return used, pattern
        if limits.cosine is not None:
            similarity = cosine(self.ours, self.theirs, rms(self.theirs))
            if similarity < limits.cosine:
                message = f"has cosine similarity {similarity:.4f}, below {limits.cosine}"
                return used, {"kind": "values", "message": message}
        return used, None

    def _pattern(self, error: Array, limits: Limits) -> tuple[float, Finding | None]:
        """The same for the limits on single slices and on a gain."""
        found: list[tuple[float, str]] = [(0.0, "")]
        means = slice_means(np.square(error)) if limits.slices else []
        for axis, (mean, allowed) in enumerate(zip(means, limits.slices, strict=True)):
            with np.errstate(divide="ignore", invalid="ignore"):
                at = int(np.argmax(np.where(mean > 0, np.sqrt(mean) / allowed, 0)))
            size = math.sqrt(mean[at])
            words = f"is off at index {at} of axis {axis}, by {size:.3g} (root mean square)"
            found.append((ratio(size, float(allowed[at])), f"{words}, allowed {allowed[at]:.3g}"))
        for skip, limit in limits.gains:
            scale = gain(error, self.direction(skip))
            what = "is" if skip is None else "adds to its input something that is"
            words = f"{what} scaled by {1 + scale:.6g} throughout, allowed ±{limit:.2g}"
            found.append((ratio(abs(scale), limit), words))
        used, words = max(found)
        return used, {"kind": "values", "message": words} if used > 1 else None


def integer_fault(got: Array, want: Array) -> Finding | None:
    """Integers and booleans have to be equal."""
    bad = got != want
    if not bad.any():
        return None
    worst = np.where(bad, absolute_error(got, want) + 1, 0).argmax()
    return _fault("values", "differ", got, want, bad, worst, 0.0)


def class_fault(got: Array, classes: Sequence[int]) -> Finding | None:
    """Each row's largest position has to be one of these classes."""
    strays = np.setdiff1d(got.argmax(axis=-1), classes)
    if not strays.size:
        return None
    message = f"has top-1 class {strays[0]}, wanted one of {list(classes)}"
    return {"kind": "class", "message": message}


def judge_loss(
    got: Array, want: Array, typical: float, ceiling: float
) -> tuple[float, Finding | None]:
    """A quantised result's relative L2 distance. ``typical`` is the output's usual size."""
    finite = np.isfinite(want)
    size = rms(want[finite])
    if 0 < want.size < _FEW:
        size = max(size, typical * math.sqrt(max(_FEW / 4 / want.size, 1)))
    loss = ratio(rms(got[finite] - want[finite]), size)
    message = f"is {loss:.1%} (relative L2) from native, above the ceiling of {ceiling:.0%}"
    return loss, None if loss <= ceiling else {"kind": "loss", "message": message}


def _fault(
    kind: str,
    words: str,
    got: Array,
    want: Array,
    bad: Array,
    at: np.intp,
    allowed: float | None = None,
) -> Finding:
    index = tuple(map(int, np.unravel_index(at, bad.shape)))
    ours, theirs = got[index], want[index]
    message = (
        f"{bad.sum():,} of {bad.size:,} elements ({bad.mean():.1%}) {words}; "
        f"worst at {list(index)}: got {ours!s}, wanted {theirs!s}"
    )
    return {
        "kind": kind,
        "message": message if allowed is None else f"{message}, allowed ±{allowed:.3g}",
        "bad_share": float(bad.mean()),
        "index": index,
        "got": float(ours) if np.isfinite(ours) else None,
        "want": float(theirs) if np.isfinite(theirs) else None,
        "allowed": allowed,
    }
