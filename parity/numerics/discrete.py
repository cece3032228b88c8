"""Outputs that hold positions or unordered rows, where noise may rightly change the answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import model_validator

from parity.arrays import Array
from parity.documents.model import Int, Many, Model, Natural, Positive, one_of
from parity.errors import InputError


class OutputRule(Model):
    """How one output is compared, beyond its tolerance."""

    top_k: Positive | None = None
    """Record how far the k largest positions along the last axis agree. To fail on that, use a task
    metric."""
    top_1: Many[Natural] = ()
    """The classes among which every row's largest position must be."""
    ties: bool = False
    """For argmax and top-k positions: accept another position whose score is within noise."""
    order: Annotated[Literal["fixed", "any"], one_of("order", ("fixed", "any"))] = "fixed"
    """``any``: positions along the last axis, or rows of floats, may come in any order."""
    score: Int | None = None
    """For rows in any order: the column by which they were cut off, such as a confidence. A row at
    the cut-off may be replaced by another that an emulated run also kept."""

    @model_validator(mode="after")
    def _check(self) -> OutputRule:
        if self.score is not None and self.order != "any":
            raise InputError("score needs order: any", ("score",))
        return self

    def check_fits(self, *, floats: bool) -> None:
        """Refuse settings that mean nothing for an output of floats, or of integers."""
        for key in ("ties",) if floats else ("top_k", "top_1", "score"):
            if getattr(self, key) != type(self).model_fields[key].default:
                needed = "positions, as from argmax or top-k" if floats else "floating-point scores"
                raise InputError(f"{key} needs an output of {needed}", (key,))


def untie(got: Array, want: Array, scores: Array, axis: int, slack: float, free: bool) -> Array:
    """Replace each position in ``got`` by the wanted one if their scores are within ``slack``.

    They were picked along this axis of the scores, and their order may be ``free``. A row with an
    impossible or a repeated position is left as it is, so that it fails.
    """
    given, shape = want.shape, [*scores.shape]
    shape[axis] = -1
    got, want = (np.moveaxis(x.reshape(shape), axis, -1) for x in (got, want))
    scores = np.moveaxis(scores, axis, -1)
    inside = (got >= 0) & (got < scores.shape[-1])
    distinct = np.diff(np.sort(got), axis=-1) != 0
    sound = inside.all(axis=-1, keepdims=True) & distinct.all(axis=-1, keepdims=True)
    ours = np.take_along_axis(scores, np.where(inside, got, 0), -1)
    theirs = np.take_along_axis(scores, np.clip(want, 0, scores.shape[-1] - 1), -1)
    if free:
        ours, theirs = np.sort(ours), np.sort(theirs)
    with np.errstate(invalid="ignore"):
        close = (np.abs(ours - theirs) <= slack) | (ours == theirs)
    if free:
        close = close.all(axis=-1, keepdims=True)
    return np.moveaxis(np.where(sound & close, want, got), -1, axis).reshape(given)


def reorder(got: Array, want: Array) -> Array:
    """Put the members of ``got`` in the order that fits ``want`` best.

    The members are rows along the second-last axis if they are floats, and single values along
    the last axis otherwise.
    """
    if got.dtype.kind != "f" or got.ndim < 2:
        places = np.argsort(np.argsort(want, kind="stable"), kind="stable")
        return np.take_along_axis(np.sort(got), places, -1)
    result = np.empty_like(got)
    for batch in np.ndindex(*got.shape[:-2]):
        result[batch] = got[batch][_match(want[batch], got[batch])]
    return result


def settle_cutoff(
    got: Array,
    want: Array,
    *,
    score: int,
    slack: float,
    runs: Sequence[Array],
    alike: Callable[[Array], Array],
) -> Array:
    """Like :func:`reorder`, for rows of which only those with the best ``score`` were kept.

    A wanted row within ``slack`` of the lowest score may lose its place, but only to a rival that
    one of the emulated ``runs`` kept. The row that was got is then returned as the wanted row plus
    its distance from that rival, so that it is still compared. ``alike`` gives the distance up to
    which values of a given size belong to the same row.
    """
    result = reorder(got, want)
    if not want.size:
        return result
    for batch in np.ndindex(*got.shape[:-2]):
        ours, theirs = got[batch], want[batch]
        known = theirs
        for row in (row for run in runs for row in run[batch]):
            with np.errstate(invalid="ignore"):
                if (np.abs(known - row) > alike(np.abs(known))).any(axis=1).all():
                    known = np.vstack([known, row])
        partners = _match(ours, known)
        lost = np.setdiff1d(np.arange(len(theirs)), partners)
        if lost.size and (theirs[lost, score] <= theirs[:, score].min() + slack).all():
            entered = partners >= len(theirs)
            rows = result[batch]
            rows[partners[~entered]] = ours[~entered]
            rows[lost] = theirs[lost] + (ours[entered] - known[partners[entered]])
    return result


def _match(rows: Array, among: Array) -> Array:
    """For each row the index of a different one ``among`` others; the closest pairs pick first."""
    distance = np.zeros((len(rows), len(among)))
    for column in range(rows.shape[1]):
        with np.errstate(invalid="ignore"):
            gap = np.abs(rows[:, None, column] - among[None, :, column])
        distance = np.fmax(distance, gap)
    distance = np.nan_to_num(distance)
    chosen = np.zeros(len(rows), int)
    for row in np.argsort(distance.min(axis=1, initial=np.inf), kind="stable"):
        chosen[row] = distance[row].argmin()
        distance[:, chosen[row]] = np.inf
    return chosen
