"""Outputs that hold positions or unordered rows, where noise may rightly change the answer."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from pydantic import model_validator

from parity.arrays import Array
from parity.documents.model import Int, Many, Model, Natural, Positive, one_of
from parity.errors import InputError


class OutputRule(Model):
    """How one output is compared, beyond its tolerance."""

    top_k: Positive | None = None
    """Record how far the k largest positions along the last axis agree."""
    top_1: Many[Natural] = ()
    """The classes among which every row's largest position must be."""
    ties: bool = False
    """For argmax and top-k positions: accept another position whose score is within noise."""
    order: Annotated[Literal["fixed", "any"], one_of("order", ("fixed", "any"))] = "fixed"
    """``any``: positions along the last axis, or rows of floats, may come in any order."""
    score: Int | None = None
    """For rows in any order: the column by which they were cut off, such as a confidence."""

    @model_validator(mode="after")
    def _check(self) -> OutputRule:
        if self.score is not None and self.order != "any":
            raise InputError("score needs order: any", ("score",))
        return self


def untie(got: Array, want: Array, scores: Array, slack: float, *, any_order: bool) -> Array:
    """Replace each position in ``got`` by the wanted one if their scores are within ``slack``.

    All three arrays have the ranked axis last. A row with an impossible or a repeated position is
    left as it is, so that it fails.
    """
    inside = (got >= 0) & (got < scores.shape[-1])
    distinct = np.diff(np.sort(got), axis=-1) != 0
    sound = inside.all(axis=-1, keepdims=True) & distinct.all(axis=-1, keepdims=True)
    ours = np.take_along_axis(scores, np.where(inside, got, 0), -1)
    theirs = np.take_along_axis(scores, np.clip(want, 0, scores.shape[-1] - 1), -1)
    if any_order:
        ours, theirs = np.sort(ours), np.sort(theirs)
    with np.errstate(invalid="ignore"):
        close = (np.abs(ours - theirs) <= slack) | (ours == theirs)
    if any_order:
        close = close.all(axis=-1, keepdims=True)
    return np.where(sound & close, want, got)


def reorder(got: Array, want: Array, *, score: int | None = None, slack: float = 0.0) -> Array:
    """Put the members of ``got`` in the order that fits ``want`` best.

    The members are rows along the second-last axis if they are floats, and single values along
    the last axis otherwise. Rows within ``slack`` of the lowest ``score`` may have lost their
    place to a rival, so only their score is kept for comparison.
    """
    if got.dtype.kind != "f" or got.ndim < 2:
        places = np.argsort(np.argsort(want, kind="stable"), kind="stable")
        return np.take_along_axis(np.sort(got), places, -1)
    result = np.empty_like(got)
    for batch in np.ndindex(*got.shape[:-2]):
        ours, theirs = got[batch], want[batch]
        contested = np.zeros(len(theirs), bool)
        if score is not None and len(theirs):
            contested = theirs[:, score] <= theirs[:, score].min() + slack
        rows = ours[_match(ours, theirs, last=contested)]
        if score is not None:
            rivals = rows[contested, score]
            rows[contested] = theirs[contested]
            rows[contested, score] = reorder(rivals, theirs[contested, score])
        result[batch] = rows
    return result


def _match(ours: Array, theirs: Array, *, last: Array) -> Array:
    """For each of their rows the index of one of ours; those with the closest match pick first."""
    distance = np.zeros((len(theirs), len(ours)))
    for column in range(theirs.shape[1]):
        with np.errstate(invalid="ignore"):
            gap = np.abs(theirs[:, None, column] - ours[None, :, column])
        distance = np.fmax(distance, gap)
    distance = np.nan_to_num(distance)
    chosen = np.zeros(len(theirs), int)
    for row in np.lexsort((distance.min(axis=1, initial=np.inf), last)):
        chosen[row] = distance[row].argmin()
        distance[:, chosen[row]] = np.inf
    return chosen
