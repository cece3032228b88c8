"""The tolerance table, and the overrides that a project or a case puts on it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from parity.arrays import Array
from parity.documents.model import DISTINCT, Model, NonNegative, PrecisionField, Real, Text
from parity.documents.yaml import Document
from parity.errors import InputError
from parity.names import choose
from parity.precisions import QUANTISED, Precision


class Bounds(Model):
    """A fixed bound on each element: ``atol + rtol * |wanted|``."""

    rtol: NonNegative = 0.0
    """The share of the wanted value that is allowed."""
    atol: NonNegative = 0.0
    """The absolute error that is allowed."""
    relative: bool = False
    """Whether atol grows with the output's root-mean-square value, once that is above 1."""
    either: bool = False
    """Whether the larger of the two terms counts instead of their sum."""
    cosine: Annotated[Real, Field(ge=0, le=1)] | None = None
    """If given, the least cosine similarity, and the elements are not bounded at all."""

    def allowed(self, magnitude: Array, rms: float) -> Array:
        """The bound for wanted values of these magnitudes."""
        if self.cosine is not None:
            return np.full_like(magnitude, np.inf)
        atol = self.atol * (max(rms, 1.0) if self.relative else 1.0)
        combine = np.maximum if self.either else np.add
        return np.asarray(combine(self.rtol * magnitude, atol))


class Tolerance(Model):
    """One row of the table. Without ``noise``, the ceiling is the whole rule."""

    noise: NonNegative | None = None
    noise_rms: NonNegative | None = None
    floor: NonNegative = 0.0
    ceiling: Bounds
    loss: NonNegative | None = None
    reason: str | None = None

    @property
    def exact(self) -> bool:
        """Whether no difference at all is allowed."""
        return self.ceiling == Bounds()


class _Table(Model):
    precisions: Mapping[Precision, Tolerance]
    peers: Mapping[str, Mapping[Precision, Bounds]]


@cache
def table() -> _Table:
    """The shipped rows and the peers' rules."""
    return _Table.model_validate(Document(Path(__file__).with_name("tolerances.yaml")).data)


class Override(Model):
    """A change to one row: ``exact``, plain rtol and atol, a peer's rule, or some of its fields."""

    exact: bool = False
    """Allow no difference at all. The word ``exact`` may stand for the whole mapping."""
    rtol: NonNegative | None = None
    """A plain relative bound, in the place of the derived tolerance."""
    atol: NonNegative | None = None
    """A plain absolute bound, in the place of the derived tolerance."""
    peer: Annotated[str, AfterValidator(lambda n: choose("peer", n, [*table().peers]))] | None = (
        None
    )
    """Another project's fixed tolerances: ``polygraphy``, ``tf-trt``, ``paddle``, ``mxnet``,
    ``torch-tensorrt`` or ``torch-tensorrt-cosine``."""
    noise: NonNegative | None = None
    """The multiple of the worst emulated error that any element may have."""
    noise_rms: NonNegative | None = None
    """The multiple of the emulated RMS error that the RMS error may be."""
    floor: NonNegative | None = None
    """What is always allowed, as a share of the output's largest or RMS value."""
    ceiling: Bounds | None = None
    """A bound that no noise can raise."""
    loss: NonNegative | None = None
    """The largest relative L2 distance of a quantised result from the native one."""
    reason: Text | None = None
    """Why. Every report prints it, and all but ``exact`` need one."""

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {choose("tolerance", data, ["exact"]): True} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Override:
        kinds = [self.exact, self._plain, self.peer is not None, bool(self._derived)]
        if sum(kinds) > 1 or not (any(kinds) or self.loss is not None):
            raise InputError(
                "give one of: exact; rtol and atol; peer; or noise, noise_rms, floor and ceiling"
            )
        if self.reason is None and (self.loss is not None or not self.exact):
            raise InputError("a changed tolerance needs a reason")
        return self

    @property
    def _plain(self) -> bool:
        return self.rtol is not None or self.atol is not None

    @property
    def _derived(self) -> dict[str, Any]:
        fields = ("noise", "noise_rms", "floor", "ceiling")
        return {key: value for key, value in self if key in fields and value is not None}

    def apply(self, row: Tolerance, precision: Precision) -> Tolerance:
        """The row after this change."""
        if self.loss is not None and precision not in QUANTISED:
            raise InputError(
                "only the quantised precisions have a loss ceiling", (precision, "loss")
            )
        kept = {"loss": row.loss if self.loss is None else self.loss, "reason": self.reason}
        if self.peer is not None:
            bounds = table().peers[self.peer].get(precision)
            if bounds is None:
                raise InputError(f"{self.peer} has no rule for {precision}", (precision, "peer"))
        elif self.exact or self._plain:
            bounds = Bounds(rtol=self.rtol or 0.0, atol=self.atol or 0.0)
        else:
            return row.model_copy(update=self._derived | kept)
        return Tolerance(ceiling=bounds).model_copy(update=kept)


def tolerance(precision: Precision, *layers: Mapping[Precision, Override]) -> Tolerance:
    """The precision's row, after each layer of overrides in turn."""
    row = table().precisions[precision]
    for layer in layers:
        if precision in layer:
            row = layer[precision].apply(row, precision)
    return row


def _applicable(overrides: Mapping[Precision, Override]) -> Mapping[Precision, Override]:
    for precision in overrides:
        tolerance(precision, overrides)
    return overrides


Overrides = Annotated[Mapping[PrecisionField, Override], DISTINCT, AfterValidator(_applicable)]
