"""Comparing one set of outputs with another, within a tolerance."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Literal, Protocol

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Model
from parity.errors import InputError
from parity.numerics.discrete import OutputRule, reorder, settle_cutoff, untie
from parity.numerics.metrics import Metrics, measure, peak, ratio, rms, top_k_agreement
from parity.numerics.tolerances import Tolerance

Kind = Literal["missing", "shape", "dtype", "nonfinite", "values", "ceiling", "class", "loss"]

FIRST_RUNS = 2
ALL_RUNS = 16

# Values, or their rounding errors, that are this many times apart are of different kinds: pixels
# and probabilities in one output, or a mask's -1e9 among logits.
_APART = 32

# A value at float32's end stands for "nothing", as the maximum of an empty window does. Where both
# sides have it, or one has the infinity beside it, it must not set the scale that the other
# values are held to.
FLOAT_END = 3e38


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
) -> Comparison:
    """Compare every wanted output. Without ``noise`` only the tolerance's ceiling applies.

    The noise is the worst of ALL_RUNS emulations. Since more runs can only raise it, a result
    that is well within what the first few allow is settled without the rest.
    """
    metrics, mismatches = {}, []
    for name, wanted in want.items():
        rule = (rules or {}).get(name, OutputRule())
        found, mismatch = None, _structure(name, got.get(name), wanted)
        if mismatch is None:
            for runs in (FIRST_RUNS, ALL_RUNS):
                output = _Output(name, got[name], wanted, tolerance, rule, noise, runs)
                found, mismatch = output.compare()
                if found.used <= 0.8 or noise is None or tolerance.noise is None:
                    break
        if found:
            metrics[name] = found
        if mismatch:
            mismatches.append(mismatch)
    return Comparison(metrics, mismatches[0] if mismatches else None)


def _structure(name: str, got: Array | None, want: Array) -> Mismatch | None:
    if got is None:
        return Mismatch(output=name, kind="missing", message="is missing")
    if got.shape != want.shape:
        message = f"has shape {list(got.shape)}, wanted {list(want.shape)}"
        return Mismatch(output=name, kind="shape", message=message)
    if got.dtype != want.dtype:
        message = f"has dtype {got.dtype}, wanted {want.dtype}"
        return Mismatch(output=name, kind="dtype", message=message)
    return None


def _error(got: Array, want: Array) -> Array:
    """Absolute differences; 0 where either side is not finite."""
    with np.errstate(invalid="ignore"):
        error = np.abs(got.astype(np.float64) - want)
    finite = np.isfinite(error)
    return np.asarray(error) if finite.all() else np.where(finite, error, 0.0)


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

    def __post_init__(self) -> None:
        self.got, self.want = np.atleast_1d(self.got), np.atleast_1d(self.want)

    def compare(self) -> tuple[Metrics, Mismatch | None]:
        metrics, mismatch = self._floats() if self.want.dtype.kind == "f" else self._integers()
        if self.rule.top_k and self.want.size:
            agreement = top_k_agreement(self.got, self.want, self.rule.top_k)
            metrics = metrics.model_copy(update={"top_k": agreement})
        if self.rule.top_1 and mismatch is None:
            strays = np.setdiff1d(self.got.argmax(axis=-1), self.rule.top_1)
            if strays.size:
                message = f"has top-1 class {strays[0]}, wanted one of {list(self.rule.top_1)}"
                mismatch = Mismatch(output=self.name, kind="class", message=message)
        return metrics, mismatch

    def _integers(self) -> tuple[Metrics, Mismatch | None]:
        got, want = self.got, self.want
        if self.rule.ties and self.noise and not np.array_equal(got, want):
            got = self._untied(self.noise)
        if self.rule.order == "any":
            got = reorder(got, want)
        bad = got != want
        metrics = measure(*(x.astype(float).ravel() for x in (got, want)), used=ratio(bad.sum(), 0))
        if not bad.any():
            return metrics, None
        worst = np.where(bad, _error(got, want) + 1, 0).argmax()
        return metrics, self._departure("values", "differ", got, bad, worst, 0.0)

    def _untied(self, noise: Noise) -> Array:
        spread, axis = noise.scores(self.name, self.runs)
        scores = np.moveaxis(spread.plain, axis, -1)
        shape = [*spread.plain.shape]
        shape[axis] = -1
        got, want = (np.moveaxis(x.reshape(shape), axis, -1) for x in (self.got, self.want))
        picked = np.take_along_axis(scores, np.clip(want, 0, scores.shape[-1] - 1), -1)
        near = np.abs(spread.plain) <= _APART * peak(picked[np.isfinite(picked)])
        contenders = Spread(spread.plain[near], [run[near] for run in spread.runs])
        slack = 2 * self._slack(contenders)  # both rivals may have moved
        untied = untie(got, want, scores, slack, any_order=self.rule.order == "any")
        return np.moveaxis(untied, -1, axis).reshape(self.want.shape)

    def _slack(self, spread: Spread) -> float:
        """The error allowed to the largest value of a tensor."""
        finite = spread.plain[np.isfinite(spread.plain)]
        ceiling = float(self.tolerance.ceiling.allowed(np.array(peak(finite)), rms(finite)))
        if self.tolerance.noise is None:
            return ceiling if np.isfinite(ceiling) else 0.0
        worst = max((peak(_error(run, spread.plain)) for run in spread.runs), default=0.0)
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
        return got, [_error(run, spread.plain) for run in spread.runs] if spread else None

    def _same_rows(self, run: Array, plain: Array) -> Array:
        """Put back the rows that an emulated run replaced: another row is no rounding error."""
        ceiling = self.tolerance.ceiling.allowed(np.abs(plain), rms(plain[np.isfinite(plain)]))
        replaced = _error(run, plain) > ceiling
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
        own = reduce(np.maximum, noises, np.zeros_like(magnitude))
        bound = np.maximum(_APART * factor * own, self.tolerance.ceiling.allowed(magnitude, 1.0))
        held = magnitude > 0
        if self.tolerance.loss is not None:
            held &= _APART * _least_slice_peak(magnitude) < peak(magnitude)
        return np.where(held, bound, np.inf)

    def _floats(self) -> tuple[Metrics, Mismatch | None]:
        got, noises = self._aligned()
        want, rule = self.want, self.tolerance
        if peak(want[np.isfinite(want)]) > FLOAT_END:
            with np.errstate(invalid="ignore", over="ignore"):
                alike = np.isfinite(want) & (got * np.sign(want) > FLOAT_END)
            ends = alike & (np.abs(want) > FLOAT_END)
            got, want = np.where(ends, 0, got), np.where(ends, 0, want)
            noises = noises and [
                np.where(ends, 0, e) if e.shape == ends.shape else e for e in noises
            ]
        finite = np.isfinite(got) & np.isfinite(want)
        ours, theirs = got[finite].astype(np.float64), want[finite].astype(np.float64)
        error = _error(got, want)
        magnitude = np.where(finite, np.abs(want), 0).astype(np.float64)
        size, error_rms = rms(theirs), rms(error)
        ceiling = rule.ceiling.allowed(magnitude, size)
        allowed, allowed_rms = np.array(np.inf), np.inf
        if noises is not None and rule.noise is not None:
            worst = max(map(peak, noises), default=0.0)
            allowed = np.minimum(
                max(rule.noise * worst, rule.floor * peak(theirs)),
                self._own_bound(magnitude, noises, rule.noise),
            )
            if rule.noise_rms is not None:
                worst = max(map(rms, noises), default=0.0)
                allowed_rms = max(rule.noise_rms * worst, rule.floor * size)
        limit = np.minimum(ceiling, allowed)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shares = np.where(error > 0, error / limit, 0.0)
        metrics = measure(ours, theirs, used=max(peak(shares), ratio(error_rms, allowed_rms)))

        strange = ~finite & (got != want) & ~(np.isnan(got) & np.isnan(want))
        if strange.any():
            words = "differ in being NaN or infinite"
            return metrics, self._departure("nonfinite", words, got, strange, strange.argmax())
        if (shares > 1).any():
            at = shares.argmax()
            explained = np.isfinite(allowed) & (error <= allowed)
            capped = explained.all() and error_rms <= allowed_rms
            kind: Kind = "ceiling" if capped else "values"
            words = "are beyond the ceiling" if capped else "are out of tolerance"
            return metrics, self._departure(kind, words, got, shares > 1, at, limit.flat[at])
        if error_rms > allowed_rms:
            words = (
                f"are off by more than the {allowed_rms:.3g} allowed on average "
                f"(root-mean-square error {error_rms:.3g})"
            )
            bad = error > allowed_rms
            return metrics, self._departure("values", words, got, bad, error.argmax(), allowed_rms)
        if rule.ceiling.cosine is not None and metrics.cosine < rule.ceiling.cosine:
            message = f"has cosine similarity {metrics.cosine:.4f}, below {rule.ceiling.cosine}"
            return metrics, Mismatch(output=self.name, kind="values", message=message)
        return metrics, None

    def _departure(
        self,
        kind: Kind,
        words: str,
        got: Array,
        bad: Array,
        at: np.intp,
        allowed: float | None = None,
    ) -> Mismatch:
        index = tuple(map(int, np.unravel_index(at, bad.shape)))
        ours, theirs = got[index], self.want[index]
        message = (
            f"{bad.sum():,} of {bad.size:,} elements ({bad.mean():.1%}) {words}; "
            f"worst at {list(index)}: got {ours!s}, wanted {theirs!s}"
        )
        return Mismatch(
            output=self.name,
            kind=kind,
            message=message if allowed is None else f"{message}, allowed ±{allowed:.3g}",
            bad_share=float(bad.mean()),
            index=index,
            got=float(ours) if np.isfinite(ours) else None,
            want=float(theirs) if np.isfinite(theirs) else None,
            allowed=allowed,
        )
