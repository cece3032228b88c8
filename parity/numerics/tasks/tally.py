"""Adding up task metrics over the batches of a check."""

from __future__ import annotations

import copy
import runpy
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.documents.model import located
from parity.errors import InputError, unknown
from parity.numerics.tasks import detections, scorers
from parity.numerics.tasks.estimates import Estimator, Mean
from parity.numerics.tasks.labels import Batches, Places, read_labels, sample_keys
from parity.numerics.tasks.metric import FUNCTION, Score, TaskMetric
from parity.numerics.tasks.neighbours import Recall

_SCORERS: dict[str, Callable[[Array, Array], Any]] = {
    "cosine": scorers.cosine,
    "iou": scorers.iou,
    "l2": scorers.l2,
    "matched": detections.matched,
}


@lru_cache(maxsize=16)
def _definitions(path: Path, text: bytes) -> dict[str, Any]:
    """A user's file is run once, unless its text changes."""
    return runpy.run_path(str(path))


def _estimator(metric: TaskMetric, folder: Path) -> Callable[[], Estimator]:
    name = metric.name
    if own := FUNCTION.fullmatch(name):
        try:
            path = located(folder, own[1]).resolve()
            return partial(Mean, _definitions(path, path.read_bytes())[own[2]])
        except Exception as error:
            raise InputError(f"{name} does not load: {type(error).__name__}: {error}") from None
    if name == "map":
        return type(detections.AveragePrecision())  # which tells at once if it cannot be had
    if name.startswith("recall"):
        return partial(Recall, int(name.removeprefix("recall")))
    if name.startswith("top"):
        top = scorers.is_right if metric.labels else scorers.agrees
        return partial(Mean, partial(top, int(name.removeprefix("top"))))
    return partial(Mean, _SCORERS[name])


class Tally:
    """It holds a hash of each sample, and no batch. ``batches`` are read only for labels."""

    def __init__(
        self, metrics: Sequence[TaskMetric], folder: Path, batches: Batches = tuple
    ) -> None:
        self._makers = {metric: _estimator(metric, folder) for metric in metrics}
        files = {metric.labels for metric in metrics if metric.labels}
        self._labels = {file: read_labels(located(folder, file)) for file in files}
        self._places = Places(batches if files else tuple)
        for file, labels in self._labels.items():
            if len(labels) != self._places.count:
                raise InputError(
                    f"{file} has labels for {len(labels):,} samples, but the inputs that were "
                    f"given hold {self._places.count:,}"
                )
        self._estimators: dict[tuple[TaskMetric, str], tuple[Estimator, Estimator]] = {}
        """For the engine, and for the native model."""
        self._seen: set[str] = set()

    def anew(self) -> Tally:
        """An empty tally of the same metrics."""
        other = copy.copy(self)
        other._estimators, other._seen = {}, set()
        return other

    def add(self, inputs: Tensors, got: Tensors, want: Tensors) -> None:
        """Raises InputError if a metric fits no output."""
        fresh = []  # batches overlap, and a repeat is no evidence
        for key in sample_keys(inputs) if self._makers else ():
            fresh.append(key not in self._seen)
            self._seen.add(key)
        for metric, make in self._makers.items():
            for output, names in _outputs(metric, want).items():
                pair = self._estimators.setdefault((metric, output), (make(), make()))
                if not any(fresh) or not got.keys() >= {*names}:
                    continue
                sides = ([side[name] for name in names] for side in (got, want))
                try:
                    with np.errstate(all="ignore"):
                        ours, theirs = map(detections.as_rows if metric.of_boxes else _only, sides)
                        self._add(metric, pair, inputs, np.array(fresh), ours, theirs)
                except Exception as error:
                    raise InputError(f"{metric.name} fails on {output!r}: {error}") from None

    def _add(
        self,
        metric: TaskMetric,
        pair: tuple[Estimator, Estimator],
        inputs: Tensors,
        fresh: Array,
        got: Array,
        want: Array,
    ) -> None:
        if not metric.of_boxes and (got.shape != want.shape or not want.size):
            return
        by_row = want.shape[:1] == fresh.shape
        if not by_row and len(fresh) > 1 and (metric.labels or metric.of_boxes):
            raise ValueError(f"its first axis is not that of the {len(fresh)} samples")
        if metric.labels is None:
            pair[0].add(*((got[fresh], want[fresh]) if by_row else (got, want)))
            return
        places = self._places.of(inputs)
        if (rows := fresh & (places >= 0)).any():
            labels = self._labels[metric.labels][places[rows]]
            labels = detections.as_truth(labels) if metric.of_boxes else labels
            for estimator, answers in zip(pair, (got, want), strict=True):
                estimator.add((answers if by_row else answers[None])[rows], labels)

    @property
    def scores(self) -> tuple[Score, ...]:
        """What has been added so far."""
        found = []
        for (metric, output), (engine, native) in self._estimators.items():
            own = engine.estimate()._asdict()
            if metric.labels:
                own["native"], own["native_interval"], _ = native.estimate()
            found.append(Score(metric=metric.name, output=output, limit=metric.limit, **own))
        return (*found,)


def _only(outputs: Sequence[Array]) -> Array:
    return outputs[0]


def _outputs(metric: TaskMetric, want: Tensors) -> dict[str, list[str]]:
    """What the metric is computed on, each with the outputs that make it up."""
    if (stated := metric.output) is None:
        if floats := {name: [name] for name, value in want.items() if value.dtype.kind == "f"}:
            return floats
        raise InputError(f"no output holds floats, so write OUTPUT={metric.name}")
    names = stated.split(",") if metric.of_boxes and stated not in want else [stated]
    for name in names:
        if name not in want:
            raise InputError(f"{metric.name}: {unknown('output', name, want)}")
    return {stated: names}
