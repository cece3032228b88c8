"""Comparing one set of outputs with another, within a tolerance.

At int8 and fp8, an element's own limit applies only to slices of the output that are small
throughout. The maximum of an empty pooling window is float32's lowest value or minus infinity, and
at fp16 also -65,504 if the graph has such a pool. These count as equal, and do not widen the
tolerance of the other elements.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Literal, Protocol

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Model
from parity.errors import InputError
from parity.numerics import limits
from parity.numerics.discrete import OutputRule, reorder, settle_cutoff, untie
from parity.numerics.limits import (
    Difference,
    Finding,
    Limits,
    absolute_error,
)
from parity.numerics.metrics import INFINITE, Metrics, measure, peak, ratio, rms, top_k_agreement
from parity.numerics.structure import gain_limit, slice_limits
from parity.numerics.tolerances import Tolerance

Kind = Literal["missing", "shape", "dtype", "nonfinite", "values", "ceiling", "class", "loss"]

Ties = tuple[Array, int, float, bool]
"""What ``untie`` takes after the positions."""

FIRST_RUNS = 2
ALL_RUNS = 16
_MANY = 10_000
_GROSS = {FIRST_RUNS: 10, 4: 4}
"""After so many runs, steady noise will not grow to explain that many times the tolerance."""
_STEADY = 1.5
_MOST_HELD = 40_000_000  # values, of all runs together

# Values, or their rounding errors, that are this many times apart are of different kinds: pixels
# and probabilities in one output, or a mask's -1e9 among logits.
_APART = 32


class Mismatch(Model):
    """How one output differs. The numbers are those of its worst element, where there is one."""

    output: str
    kind: Kind
    message: str
    bad_share: float | None = None
    index: tuple[int, ...] | None = None
    got: float | None = None
    want: float | None = None
    allowed: float | None = None


@dataclass(frozen=True)
class Comparison:
    """The metrics of each output that could be measured, and the first mismatch, if any."""

    metrics: dict[str, Metrics] = field(default_factory=dict)
    mismatch: Mismatch | None = None

    @property
    def agrees(self) -> bool:
        """Whether every output is within tolerance."""
        return self.mismatch is None


@dataclass(frozen=True)
class Spread:
    """One tensor computed plainly, and again under each emulated rounding."""

    plain: Array
    runs: Sequence[Array]


class Noise(Protocol):
    """A source of emulated results for one set of inputs."""

    @property
    def costly(self) -> bool:
        """Whether each run takes long."""

    def spread(self, output: str, runs: int) -> Spread:
        """The output under this many roundings."""

    def scores(self, output: str, runs: int) -> tuple[Spread, int]:
        """The scores from which the output's positions were picked, and the ranked axis."""


def compare(
    got: Tensors,
    want: Tensors,
    tolerance: Tolerance,
    noise: Noise | None,
    rules: Mapping[str, OutputRule] | None = None,
    *,
    skips: Sequence[Array] = (),
) -> Comparison:
    """Compare every wanted output. Without ``noise`` only the tolerance's ceiling applies.

    The noise is the worst of ALL_RUNS emulations. Since more runs can only raise it, a result
    that is well within what the first few allow is settled without the rest. ``skips`` are
    a block's inputs that a residual connection may have added to its output.
    """
    metrics, mismatches = {}, []
    for name, wanted in want.items():
        rule = (rules or {}).get(name, OutputRule())
        found, fault = None, limits.structure_fault(got.get(name), wanted)
        if fault is None:
            for runs in _run_counts(noise, wanted):
                output = _Output(name, got[name], wanted, tolerance, rule, noise, runs, skips)
                found, fault = output.compare()
                if noise is None or tolerance.noise is None or output.settled(found, fault):
                    break
        if found:
            metrics[name] = found
        if fault:
            mismatches.append(Mismatch(output=name, **fault))
    return Comparison(metrics, mismatches[0] if mismatches else None)


def _run_counts(noise: Noise | None, want: Array) -> list[int]:
    """After how many runs to compare. The noise of millions of values hardly varies."""
    most = min(max(_MOST_HELD // max(want.size, 1), 4), ALL_RUNS)
    counts = (1, *_GROSS) if noise and noise.costly else (FIRST_RUNS,)
    return sorted({*counts, most})


def derive_limits(
    name: str, want: Array, tolerance: Tolerance, noise: Noise | None, rule: OutputRule
) -> tuple[Limits, Ties | None]:
    """What ``compare`` holds this output to, for a script that has to judge without an emulator."""
    output = _Output(name, want, want, tolerance, rule, noise, _run_counts(noise, want)[-1])
    if want.dtype.kind == "f":
        return output.limited()[1], None
    return Limits(), output.ties(noise) if rule.ties and noise and want.size else None


def _noise(run: Array, plain: Array) -> Array:
    """An emulated run's error, in the run's own dtype; 0 where that is not finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.subtract(run, plain)
    return np.asarray(error if math.isfinite(peak(error)) else np.nan_to_num(error, False, 0, 0, 0))


def _least_slice_peak(magnitude: Array) -> Array:
    """For each element, the least of the peaks of its row, its column, its channel and so on."""
    axes = range(magnitude.ndim)
    others = (tuple(other for other in axes if other != axis) for axis in axes)
    peaks = (magnitude.max(rest, keepdims=True, initial=0) for rest in others)
    return np.asarray(reduce(np.minimum, peaks))


@dataclass
class _Output:
    name: str
    got: Array
    want: Array
    tolerance: Tolerance
    rule: OutputRule
    noise: Noise | None
    runs: int
    skips: Sequence[Array] = ()
    steady = False
    """Whether the runs' errors are of one size, as they are not where a token amplifies them."""

    def __post_init__(self) -> None:
        self.got, self.want = np.atleast_1d(self.got), np.atleast_1d(self.want)

    def compare(self) -> tuple[Metrics, Finding | None]:
        metrics, fault = self._floats() if self.want.dtype.kind == "f" else self._integers()
        if self.rule.top_k and self.want.size:
            agreement = top_k_agreement(self.got, self.want, self.rule.top_k)
            metrics = metrics.model_copy(update={"top_k": agreement})
        if self.rule.top_1 and fault is None:
            fault = limits.class_fault(self.got, self.rule.top_1)
        return metrics, fault

    def settled(self, found: Metrics, fault: Finding | None) -> bool:
        """Whether more runs cannot change the verdict."""
        if found.used <= 0.8:
            return True
        row, times = self.tolerance, _GROSS.get(self.runs, math.inf)
        if self.want.size < _MANY or row.loss is not None or self.rule.order == "any":
            return False
        if found.allowed is None:
            return fault is not None and fault["kind"] == "nonfinite"
        # Where the noise nears the ceiling, further runs decide which of the two is exceeded.
        quiet = row.ceiling.cosine is not None or found.allowed < row.ceiling.rtol / 2
        gross = found.relative_l2 > _GROSS[FIRST_RUNS] * found.allowed and self.runs > 1
        return gross or (quiet and self.steady and found.used > times)

    def _integers(self) -> tuple[Metrics, Finding | None]:
        got, want = self.got, self.want
        if self.rule.ties and self.noise and not np.array_equal(got, want):
            got = untie(got, want, *self.ties(self.noise))
        if self.rule.order == "any":
            got = reorder(got, want)
        fault = limits.integer_fault(got, want)
        used = ratio(fault is not None, 0)
        return measure(*(x.astype(float).ravel() for x in (got, want)), used=used), fault

    def ties(self, noise: Noise) -> Ties:
        spread, axis = noise.scores(self.name, self.runs)
        shape = [*spread.plain.shape]
        last, shape[axis] = shape[axis] - 1, -1
        picked = np.take_along_axis(spread.plain, np.clip(self.want.reshape(shape), 0, last), axis)
        near = np.abs(spread.plain) <= _APART * peak(picked[np.isfinite(picked)])
        contenders = Spread(spread.plain[near], [run[near] for run in spread.runs])
        slack = 2 * self._slack(contenders)  # both rivals may have moved
        return spread.plain, axis, slack, self.rule.order == "any"

    def _slack(self, spread: Spread) -> float:
        """The error allowed to the largest value of a tensor."""
        finite = spread.plain[np.isfinite(spread.plain)]
        ceiling = float(self.tolerance.ceiling.allowed(np.array(peak(finite)), rms(finite)))
        if self.tolerance.noise is None:
            return ceiling if np.isfinite(ceiling) else 0.0
        worst = max((peak(absolute_error(run, spread.plain)) for run in spread.runs), default=0.0)
        return min(max(self.tolerance.noise * worst, self.tolerance.floor * peak(finite)), ceiling)

    def _aligned(self) -> tuple[Array, list[Array] | None]:
        """What was got and each emulated error, with rows matched up if the order is free."""
        spread = None
        if self.noise and self.tolerance.noise is not None:
            spread = self.noise.spread(self.name, self.runs)
        got = self.got
        if self.rule.order == "any":
            settle = reorder if self.rule.score is None else self._cutoff(self.rule.score, spread)
            got = settle(got, self.want)
            if spread:
                runs = (settle(run, spread.plain) for run in spread.runs)
                spread = Spread(spread.plain, [self._same_rows(run, spread.plain) for run in runs])
        return got, [_noise(run, spread.plain) for run in spread.runs] if spread else None

    def _same_rows(self, run: Array, plain: Array) -> Array:
        """Put back the rows that an emulated run replaced: another row is no rounding error."""
        ceiling = self.tolerance.ceiling.allowed(np.abs(plain), rms(plain[np.isfinite(plain)]))
        replaced = absolute_error(run, plain) > ceiling
        return np.where(replaced.any(-1, keepdims=True) if run.ndim > 1 else replaced, plain, run)

    def _cutoff(self, column: int, spread: Spread | None) -> Callable[[Array, Array], Array]:
        """How to match rows that were cut off by the score in this column."""
        if self.want.ndim < 2 or not -self.want.shape[-1] <= column < self.want.shape[-1]:
            raise InputError(f"score is column {column}, which {self.name!r} does not have")
        if self.noise is None or self.tolerance.exact:
            return reorder
        spread = spread or self.noise.spread(self.name, ALL_RUNS)
        plain, *runs = (np.sort(x[..., column]) for x in (spread.plain, *spread.runs))
        return partial(
            settle_cutoff,
            score=column,
            slack=2 * self._slack(Spread(plain, runs)),
            runs=spread.runs,
            alike=partial(self.tolerance.ceiling.allowed, rms=1.0),
        )

    def _own_bound(self, magnitude: Array, noises: Sequence[Array], factor: float) -> Array:
        """Keeps small, quiet elements from hiding behind the noise of much larger ones.

        It is never below the ceiling for an output of unit size. Zeros are left out: one that an
        activation clipped shows none of the noise that it may have had. Quantised values move in
        steps, so an element may be quiet by chance; only slices that are small throughout count.
        """
        if any(noise.shape != magnitude.shape for noise in noises):
            return np.array(np.inf)  # the emulator got the shape wrong, so elements do not pair up
        bound = np.zeros_like(magnitude)
        for noise in noises:
            np.maximum(bound, np.abs(noise), out=bound)
        bound *= _APART * factor
        np.maximum(bound, self.tolerance.ceiling.allowed(magnitude, 1.0), out=bound)
        held = magnitude > 0
        if self.tolerance.loss is not None:
            held &= _APART * _least_slice_peak(magnitude) < peak(magnitude)
        np.copyto(bound, np.inf, where=~held)
        return bound

    def limited(self) -> tuple[Difference, Limits]:
        """What was got beside what is wanted, and the limits that the tolerance gives."""
        got, noises = self._aligned()
        pair, rule = Difference(got, self.want), self.tolerance
        if noises and (ends := pair.ends) is not None:
            noises = [np.where(ends, 0, e) if e.shape == ends.shape else e for e in noises]
        magnitude = np.abs(pair.want, dtype=np.float64)
        magnitude[~pair.finite] = 0
        size = rms(pair.theirs)
        allowed, allowed_rms = np.array(np.inf), np.inf
        if noises is not None and rule.noise is not None:
            worst = max(map(peak, noises), default=0.0)
            allowed = np.minimum(
                max(rule.noise * worst, rule.floor * peak(pair.theirs)),
                self._own_bound(magnitude, noises, rule.noise),
            )
            if rule.noise_rms is not None:
                sizes = [*map(rms, noises)] or [0.0]
                allowed_rms = max(rule.noise_rms * max(sizes), rule.floor * size)
                self.steady = max(sizes) <= _STEADY * min(sizes)
        each = np.minimum(rule.ceiling.allowed(magnitude, size), allowed)
        found = Limits(each, allowed_rms, rule.ceiling.cosine, allowed)
        if noises and rule.noise_rms and all(noise.shape == pair.want.shape for noise in noises):
            found = self._with_structure(found, pair, noises, rule.noise_rms)
        return pair, found

    def _with_structure(
        self, found: Limits, pair: Difference, noises: list[Array], multiple: float
    ) -> Limits:
        # A quantised value moves in steps, which give its noise a structure of its own.
        if not pair.want.size or self.rule.order == "any" or self.tolerance.loss is not None:
            return found
        floor, gains = self.tolerance.floor, []
        for skip in (None, *self.skips):
            limit = gain_limit(pair.direction(skip), noises, floor, multiple)
            gains += [(skip, limit)] * math.isfinite(limit)
        slices = (
            slice_limits(pair.direction(), noises, floor, multiple) if pair.want.ndim > 1 else ()
        )
        return found._replace(slices=slices, gains=gains)

    def _floats(self) -> tuple[Metrics, Finding | None]:
        pair, allowed = self.limited()
        used, fault = pair.judge(allowed)
        metrics, size = measure(pair.ours, pair.theirs, used=used), rms(pair.theirs)
        if fault and fault["kind"] == "nonfinite":
            errors = dict.fromkeys(("max_abs", "max_rel", "relative_l2", "used"), INFINITE)
            return metrics.model_copy(update=errors | {"cosine": 0.0}), fault
        if size and math.isfinite(allowed.rms):
            metrics = metrics.model_copy(update={"allowed": ratio(allowed.rms, size)})
        return metrics, fault
