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
from parity.numerics.metrics import cosine, peak, ratio, rms

Finding = dict[str, Any]

# A value at float32's end stands for "nothing", as the maximum of an empty window does. Where both
# sides have it, or one has the infinity beside it, it must not set the scale that the other
# values are held to.
FLOAT_END = 3e38

# A few values can be small by chance, or far off by chance. So an output of fewer elements than
# this has its loss measured against at least a quarter as many values of typical size.
_FEW = 64


class Limits(NamedTuple):
    """The largest error of each element, the largest root-mean-square error, the least cosine."""

    each: Array | float = 0.0
    rms: float = np.inf
    cosine: float | None = None
    rounding: Array | float = np.inf  # what rounding explains, which a ceiling may cut to `each`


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
    with np.errstate(invalid="ignore"):
        error = np.abs(got.astype(np.float64) - want)
    finite = np.isfinite(error)
    return np.asarray(error) if finite.all() else np.where(finite, error, 0.0)


class Difference:
    """Two float arrays of one shape. Their ``ends``, where both mean "nothing", count as 0."""

    def __init__(self, got: Array, want: Array) -> None:
        self.ends: Array | None = None
        if peak(want[np.isfinite(want)]) > FLOAT_END:
            with np.errstate(invalid="ignore", over="ignore"):
                alike = np.isfinite(want) & (got * np.sign(want) > FLOAT_END)
            self.ends = ends = alike & (np.abs(want) > FLOAT_END)
            got, want = np.where(ends, 0, got), np.where(ends, 0, want)
        self.got, self.want = got, want
        self.finite = np.isfinite(got) & np.isfinite(want)
        self.ours, self.theirs = (side[self.finite].astype(np.float64) for side in (got, want))

    def judge(self, limits: Limits) -> tuple[float, Finding | None]:
        """The share of the limits that is used, and the first of them that is broken."""
        got, want = self.got, self.want
        error = absolute_error(got, want)
        error_rms = rms(error)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shares = np.where(error > 0, error / limits.each, 0.0)
        used = max(peak(shares), ratio(error_rms, limits.rms))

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
        if limits.cosine is not None:
            similarity = cosine(self.ours, self.theirs, rms(self.theirs))
            if similarity < limits.cosine:
                message = f"has cosine similarity {similarity:.4f}, below {limits.cosine}"
                return used, {"kind": "values", "message": message}
        return used, None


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
