"""What a user asks for, and what is recorded of it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from parity.documents.model import Model, NonNegative, PathText, Text
from parity.errors import InputError, unknown

FUNCTION = re.compile(r"(.+\.py):([A-Za-z_]\w*)")
_NAMES = ("cosine", "iou", "l2", "map", "matched")
_UNLABELLED = re.compile(r"cosine|l2|recall\d+")
_OF_BOXES = ("map", "matched")
_UNLESS_NONE = Field(exclude_if=lambda value: value is None)

Interval = tuple[float, float]


def _known(name: str) -> str:
    plain = name.strip().lower().replace("-", "").replace("_", "")
    if FUNCTION.fullmatch(name):
        return name
    if plain in _NAMES or re.fullmatch(r"(top|recall)[1-9]\d*", plain):
        return plain
    raise InputError(
        unknown("metric", name, ["top1", "top5", "recall10", *_NAMES, "FILE.py:FUNCTION"])
    )


class TaskMetric(Model):
    """One metric. As text, it is ``[OUTPUT=]NAME[@LABELS][:LIMIT]``."""

    name: Annotated[Text, AfterValidator(_known)]
    """Such as ``top1``, ``map`` or ``FILE.py:FUNCTION``."""
    output: Text | None = None
    """The default is every output of floats. Detections may be in three: BOXES,SCORES,CLASSES."""
    limit: NonNegative | None = None
    """The least value that passes, or for ``l2`` the largest. With labels, it is a share of the
    native model's value."""
    labels: Annotated[PathText | None, _UNLESS_NONE] = None
    """A file with the right answer for each sample, in the order of the inputs."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        text, at, labels = data.partition("@")
        output, _, name = text.rpartition("=")
        stated = {"name": name, "output": output or None, "labels": labels if at else None}
        last = "labels" if at else "name"
        head, colon, tail = str(stated[last]).rpartition(":")
        if colon and not head.endswith(".py"):
            stated |= {last: head, "limit": tail}
        return {key: value for key, value in stated.items() if value is not None}

    @model_validator(mode="after")
    def _check(self) -> TaskMetric:
        if self.labels and _UNLABELLED.fullmatch(self.name):
            raise InputError(f"{self.name} compares with the native model, and takes no labels")
        return self

    @property
    def of_boxes(self) -> bool:
        """Whether it reads detections."""
        return self.name in _OF_BOXES


class Score(Model):
    """A metric's value over the samples, with its 95% confidence interval."""

    metric: str
    output: str
    value: float
    interval: Interval | None
    """None if there are too few samples for one."""
    samples: int
    limit: float | None = None
    native: Annotated[float | None, _UNLESS_NONE] = None
    """The native model's value against the same labels. ``limit`` is then a share of it."""
    native_interval: Annotated[Interval | None, _UNLESS_NONE] = None

    @property
    def met(self) -> bool:
        """Whether the value is within the limit, if there is one. Nothing to judge is not."""
        if self.limit is None:
            return True
        if not self.samples or (self.native is not None and self.native <= 0):
            return False
        if self.metric == "l2":
            return self.value <= self.limit
        return self.value >= self.limit * (self.native or 1)

    @property
    def _best(self) -> float:
        return float(self.metric != "l2")

    @property
    def used(self) -> float:
        """The share of the allowed loss that is used. Without a perfect score, all or nothing."""
        best = self._best
        unbounded = self.native is None and FUNCTION.fullmatch(self.metric)
        if self.limit is None or self.limit >= best > 0 or self.limit == best or unbounded:
            return 0.0 if self.met else math.inf
        return (best - self.value / (self.native or 1)) / (best - self.limit)

    @property
    def used_with_margin(self) -> float:
        """The same if the value were a standard error worse, as it may be on other samples.

        That adds at most half to the loss, so that a perfect score on few samples still does.
        """
        loss = abs(self._best * (self.native or 1) - self.value)
        error = (self.interval[1] - self.interval[0]) / 4 if self.interval else 0.0
        return self.used * (1 + min(error / loss, 0.5) if loss else 1)

    def __str__(self) -> str:
        what = f"{self.metric} of {self.output!r}"
        if not self.samples:
            return f"{what} has too few samples to be judged"
        over = f"over {self.samples:,} sample{'s' * (self.samples != 1)}"
        words = f"{what} is {_spread(self.value, self.interval)} {over}"
        limit = "" if self.limit is None else f"; the limit is {self.limit:g}"
        if self.native is None:
            return words + limit
        native = _spread(self.native, self.native_interval)
        return f"{words} with labels, and natively {native}{limit}{' of that' * bool(limit)}"


def _spread(value: float, interval: Interval | None) -> str:
    return f"{value:.6g}" + (" (95%: {:.6g} to {:.6g})".format(*interval) if interval else "")


def missed(scores: Sequence[Score]) -> str:
    """Those beyond their limits, in words."""
    return "\n".join(str(score) for score in scores if not score.met)
