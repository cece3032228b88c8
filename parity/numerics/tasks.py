"""Task metrics: how far an engine's answers are the native model's, over a whole data set."""

from __future__ import annotations

import math
import re
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from parity.arrays import Array, Tensors, digest
from parity.documents.model import Model, NonNegative, Text, located
from parity.errors import InputError, unknown

Scorer = Callable[[Array, Array], Any]
"""Takes the engine's output and the native one, and gives a number for each sample."""

_Z = NormalDist().inv_cdf(0.975)


def _top(k: int, got: Array, want: Array) -> Array:
    """Whether the native best position along the last axis is among the engine's k best."""
    best = np.take_along_axis(got, want.argmax(-1)[..., None], -1)
    before = np.arange(got.shape[-1]) < want.argmax(-1)[..., None]  # argmax gives these a tie
    ahead = (got > best) | ((got == best) & before) | np.isnan(got)
    return np.asarray((ahead.sum(-1) < k) & ~np.isnan(best[..., 0]))


def _rows(value: Array) -> Array:
    return value.reshape(len(np.atleast_1d(value)), -1).astype(np.float64)


def _cosine(got: Array, want: Array) -> Array:
    got, want = _rows(got), _rows(want)
    lengths = np.linalg.norm(got, axis=1) * np.linalg.norm(want, axis=1)
    return np.where((got == want).all(1), 1, np.nan_to_num((got * want).sum(1) / lengths))


def _l2(got: Array, want: Array) -> Array:
    error, size = (np.linalg.norm(rows, axis=1) for rows in (_rows(got) - _rows(want), _rows(want)))
    return np.where(error == 0, 0, np.nan_to_num(error / size, nan=1e9, posinf=1e9))


def _iou(got: Array, want: Array) -> list[float]:
    """The mean over the classes that either mask has."""
    if want.dtype.kind == "f" and want.ndim > 3 and want.shape[1] > 1:
        got, want = got.argmax(1), want.argmax(1)
    elif want.dtype.kind == "f":  # probabilities, or else logits
        threshold = 0.5 if want.min() >= 0 and want.max() <= 1 else 0
        got, want = got > threshold, want > threshold

    def mean(a: Array, b: Array) -> float:
        masks = ((a == own, b == own) for own in np.union1d(a, b))
        return float(np.mean([(x & y).sum() / (x | y).sum() for x, y in masks]))

    return [*map(mean, got, want)]


_SCORERS: dict[str, Scorer] = {"cosine": _cosine, "iou": _iou, "l2": _l2}
_FUNCTION = re.compile(r"(.+\.py):([A-Za-z_]\w*)")


def _known(name: str) -> str:
    plain = name.strip().lower().replace("-", "").replace("_", "")
    if _FUNCTION.fullmatch(name):
        return name
    if plain in _SCORERS or re.fullmatch(r"top[1-9]\d*", plain):
        return plain
    raise InputError(unknown("metric", name, ["top1", "top5", *_SCORERS, "FILE.py:FUNCTION"]))


class TaskMetric(Model):
    """One metric. As text, it is ``[OUTPUT=]NAME[:LIMIT]``."""

    name: Annotated[Text, AfterValidator(_known)]
    output: Text | None = None
    """The default is every output of floats."""
    limit: NonNegative | None = None
    """The least mean that passes, or for ``l2`` the largest."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        output, _, name = data.rpartition("=")
        head, colon, tail = name.rpartition(":")
        stated = {"name": head, "limit": tail} if colon and not head.endswith(".py") else {}
        return {"name": name, **stated, **({"output": output} if output else {})}

    def scorer(self, folder: Path) -> Scorer:
        """A user's file is run to get its function."""
        if not (own := _FUNCTION.fullmatch(self.name)):
            return _SCORERS.get(self.name) or partial(_top, int(self.name[3:]))
        try:
            function: Scorer = runpy.run_path(str(located(folder, own[1])))[own[2]]
        except Exception as error:
            raise InputError(
                f"{self.name} does not load: {type(error).__name__}: {error}"
            ) from None
        return function


class Score(Model):
    """A metric's mean over the samples, with its 95% confidence interval."""

    metric: str
    output: str
    value: float
    interval: tuple[float, float] | None
    """None for a single sample that is no share."""
    samples: int
    limit: float | None = None

    @property
    def met(self) -> bool:
        """Whether the mean is within the limit, if there is one."""
        if self.limit is None:
            return True
        return self.value <= self.limit if self.metric == "l2" else self.value >= self.limit

    @property
    def used(self) -> float:
        """The share of the allowed loss that is used. Without a perfect score, all or nothing."""
        best = float(self.metric != "l2")
        if self.limit in (None, best) or _FUNCTION.fullmatch(self.metric):
            return 0.0 if self.met else math.inf
        return (best - self.value) / (best - (self.limit or 0))

    def __str__(self) -> str:
        interval = " (95%: {:.6g} to {:.6g})".format(*self.interval) if self.interval else ""
        limit = "" if self.limit is None else f"; the limit is {self.limit:g}"
        over = f"over {self.samples:,} sample{'s' * (self.samples != 1)}"
        return f"{self.metric} of {self.output!r} is {self.value:.6g}{interval} {over}{limit}"


@dataclass
class _Sums:
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    binary: bool = True

    def interval(self) -> tuple[float, float] | None:
        """Wilson's for a share, and else the normal one."""
        n, mean = self.count, self.total / self.count
        if self.binary:
            centre = (mean + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
            half = _Z * math.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
            return max(centre - half, 0), min(centre + half, 1)
        if n < 2:
            return None
        half = _Z * math.sqrt(max(self.squares / n - mean**2, 0) / (n - 1))
        return mean - half, mean + half


class Tally:
    """Adds up metrics batch by batch. It holds a hash of each sample, and no tensor."""

    def __init__(self, metrics: Sequence[TaskMetric], folder: Path) -> None:
        self._scorers = {metric: metric.scorer(folder) for metric in metrics}
        self._sums: dict[tuple[TaskMetric, str], _Sums] = {}
        self._seen: set[str] = set()

    def _fresh(self, inputs: Tensors) -> list[bool]:
        """For each sample, whether it is new. Batches overlap, and a repeat is no evidence."""
        rows = max((len(value) for value in inputs.values() if value.ndim), default=1)
        fresh = []
        for row in range(rows):
            key = digest(
                [x[row : row + 1] if x.shape[:1] == (rows,) else x for x in inputs.values()]
            )
            fresh.append(key not in self._seen)
            self._seen.add(key)
        return fresh

    def add(self, inputs: Tensors, got: Tensors, want: Tensors) -> None:
        """Raises InputError if a metric fits no output."""
        fresh = self._fresh(inputs) if self._scorers else []
        floats = [name for name, value in want.items() if value.dtype.kind == "f"]
        for metric, scorer in self._scorers.items():
            if metric.output not in (None, *want):
                raise InputError(f"{metric.name}: {unknown('output', metric.output, want)}")
            if not (metric.output or floats):
                raise InputError(f"no output holds floats, so write OUTPUT={metric.name}")
            for name in [metric.output] if metric.output else floats:
                if name in got and got[name].shape == want[name].shape and want[name].size:
                    rows = np.array(fresh) if want[name].shape[:1] == (len(fresh),) else ...
                    if any(fresh):
                        self._add(metric, name, partial(scorer, got[name][rows], want[name][rows]))

    def _add(self, metric: TaskMetric, output: str, scores: Callable[[], Any]) -> None:
        try:
            with np.errstate(all="ignore"):
                given = np.asarray(scores())
            values = np.nan_to_num(given.astype(np.float64)).ravel()
        except Exception as error:
            raise InputError(f"{metric.name} fails on {output!r}: {error}") from None
        sums = self._sums.setdefault((metric, output), _Sums())
        sums.count += values.size
        sums.total += float(values.sum())
        sums.squares += float(values @ values)
        sums.binary &= given.dtype.kind == "b"

    @property
    def scores(self) -> tuple[Score, ...]:
        """What has been added so far."""
        return tuple(
            Score(
                metric=metric.name,
                output=output,
                value=sums.total / sums.count,
                interval=sums.interval(),
                samples=sums.count,
                limit=metric.limit,
            )
            for (metric, output), sums in self._sums.items()
            if sums.count
        )


def missed(scores: Sequence[Score]) -> str:
    """Those beyond their limits, in words."""
    return "\n".join(str(score) for score in scores if not score.met)
