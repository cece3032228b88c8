"""Comparing one set of outputs with another, within a tolerance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import Model
from parity.errors import InputError
from parity.numerics.discrete import OutputRule, reorder, untie
from parity.numerics.metrics import Metrics, measure, peak, ratio, rms, top_k_agreement
from parity.numerics.tolerances import Tolerance

Kind = Literal["missing", "shape", "dtype", "nonfinite", "values", "ceiling", "class", "loss"]

FIRST_RUNS = 2
ALL_RUNS = 16


class Departure(Model):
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
    """The metrics of each output that could be measured, and the first departure, if any."""

    metrics: dict[str, Metrics] = field(default_factory=dict)
    departure: Departure | None = None

    @property
    def agrees(self) -> bool:
        """Whether every output is within tolerance."""
        return self.departure is None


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
    metrics, departures = {}, []
    for name, wanted in want.items():
        rule = (rules or {}).get(name, OutputRule())
        found, departure = None, _structure(name, got.get(name), wanted)
        if departure is None:
            for runs in (FIRST_RUNS, ALL_RUNS):
                output = _Output(name, got[name], wanted, tolerance, rule, noise, runs)
                found, departure = output.compare()
                if found.used <= 0.8 or noise is None or tolerance.noise is None:
                    break
        if found:
            metrics[name] = found
        if departure:
            departures.append(departure)
    return Comparison(metrics, departures[0] if departures else None)


def _structure(name: str, got: Array | None, want: Array) -> Departure | None:
    if got is None:
        return Departure(output=name, kind="missing", message="is missing")
    if got.shape != want.shape:
        message = f"has shape {list(got.shape)}, wanted {list(want.shape)}"
        return Departure(output=name, kind="shape", message=message)
    if got.dtype != want.dtype:
        message = f"has dtype {got.dtype}, wanted {want.dtype}"
        return Departure(output=name, kind="dtype", message=message)
    return None


def _error(got: Array, want: Array) -> Array:
    """Absolute differences; 0 where either side is not finite."""
    with np.errstate(invalid="ignore"):
        error = np.abs(got.astype(np.float64) - want)
    return np.where(np.isfinite(error), error, 0.0)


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

    def compare(self) -> tuple[Metrics, Departure | None]:
        metrics, departure = self._floats() if self.want.dtype.kind == "f" else self._integers()
        if self.rule.top_k and self.want.size:
            agreement = top_k_agreement(self.got, self.want, self.rule.top_k)
            metrics = metrics.model_copy(update={"top_k": agreement})
        if self.rule.top_1 and departure is None:
            strays = np.setdiff1d(self.got.argmax(axis=-1), self.rule.top_1)
            if strays.size:
                message = f"has top-1 class {strays[0]}, wanted one of {list(self.rule.top_1)}"
                departure = Departure(output=self.name, kind="class", message=message)
        return metrics, departure

    def _integers(self) -> tuple[Metrics, Departure | None]:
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
        slack = 2 * self._slack(spread)  # both rivals may have moved
        shape = [*spread.plain.shape]
        shape[axis] = -1
        got, want = (np.moveaxis(x.reshape(shape), axis, -1) for x in (self.got, self.want))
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
            column, slack = self.rule.score, 0.0
            if column is not None:
                basis = spread or Spread(self.want, [])
                if not -basis.plain.shape[-1] <= column < basis.plain.shape[-1]:
                    raise InputError(f"score is column {column}, which {self.name!r} does not have")
                plain, *runs = (np.sort(x[..., column]) for x in (basis.plain, *basis.runs))
                slack = 2 * self._slack(Spread(plain, runs))
            got = reorder(got, self.want, score=column, slack=slack)
            if spread:
                runs = [reorder(r, spread.plain, score=column, slack=slack) for r in spread.runs]
                spread = Spread(spread.plain, runs)
        return got, [_error(run, spread.plain) for run in spread.runs] if spread else None

    def _floats(self) -> tuple[Metrics, Departure | None]:
        got, noises = self._aligned()
        want, rule = self.want, self.tolerance
        finite = np.isfinite(got) & np.isfinite(want)
        ours, theirs = got[finite].astype(np.float64), want[finite].astype(np.float64)
        error = _error(got, want)
        magnitude = np.where(finite, np.abs(want), 0).astype(np.float64)
        ceiling = rule.ceiling.allowed(magnitude, rms(theirs))
        allowed, allowed_rms = np.inf, np.inf
        if noises is not None and rule.noise is not None:
            worst = max(map(peak, noises), default=0.0)
            allowed = max(rule.noise * worst, rule.floor * peak(theirs))
            if rule.noise_rms is not None:
                worst = max(map(rms, noises), default=0.0)
                allowed_rms = max(rule.noise_rms * worst, rule.floor * rms(theirs))
        limit = np.minimum(ceiling, allowed)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shares = np.where(error > 0, error / limit, 0.0)
        metrics = measure(ours, theirs, used=max(peak(shares), ratio(rms(error), allowed_rms)))

        strange = ~finite & (got != want) & ~(np.isnan(got) & np.isnan(want))
        if strange.any():
            words = "differ in being NaN or infinite"
            return metrics, self._departure("nonfinite", words, got, strange, strange.argmax())
        if (shares > 1).any():
            at = shares.argmax()
            capped = np.isfinite(allowed) and peak(error) <= allowed and rms(error) <= allowed_rms
            kind: Kind = "ceiling" if capped else "values"
            words = "are beyond the ceiling" if capped else "are out of tolerance"
            return metrics, self._departure(kind, words, got, shares > 1, at, limit.flat[at])
        if rms(error) > allowed_rms:
            words = (
                f"are off by more than the {allowed_rms:.3g} allowed on average "
                f"(root-mean-square error {rms(error):.3g})"
            )
            bad = error > allowed_rms
            return metrics, self._departure("values", words, got, bad, error.argmax(), allowed_rms)
        if rule.ceiling.cosine is not None and metrics.cosine < rule.ceiling.cosine:
            message = f"has cosine similarity {metrics.cosine:.4f}, below {rule.ceiling.cosine}"
            return metrics, Departure(output=self.name, kind="values", message=message)
        return metrics, None

    def _departure(
        self,
        kind: Kind,
        words: str,
        got: Array,
        bad: Array,
        at: np.intp,
        allowed: float | None = None,
    ) -> Departure:
        index = tuple(map(int, np.unravel_index(at, bad.shape)))
        ours, theirs = got[index], self.want[index]
        message = (
            f"{bad.sum():,} of {bad.size:,} elements ({bad.mean():.1%}) {words}; "
            f"worst at {list(index)}: got {ours!s}, wanted {theirs!s}"
        )
        return Departure(
            output=self.name,
            kind=kind,
            message=message if allowed is None else f"{message}, allowed ±{allowed:.3g}",
            bad_share=float(bad.mean()),
            index=index,
            got=float(ours) if np.isfinite(ours) else None,
            want=float(theirs) if np.isfinite(theirs) else None,
            allowed=allowed,
        )
