"""Metrics that give each sample a number of its own."""

from __future__ import annotations

import numpy as np

from parity.arrays import Array


def agrees(k: int, got: Array, want: Array) -> Array:
    """Whether the native best position along the last axis is among the engine's k best."""
    return _among(k, got, want.argmax(-1))


def is_right(k: int, got: Array, labels: Array) -> Array:
    """Whether the label is among the k best. Samples with a negative label are left out."""
    if labels.dtype.kind not in "iu" or labels.size * got.shape[-1] != got.size:
        wanted = list(got.shape[1:-1]) or "one"
        raise ValueError(f"the labels of each sample should be {wanted} whole number")
    if labels.max() >= got.shape[-1]:
        raise ValueError(f"there is a label {labels.max()}, but only {got.shape[-1]} classes")
    labels = labels.reshape(got.shape[:-1])
    return np.asarray(_among(k, got[labels >= 0], labels[labels >= 0]))


def _among(k: int, got: Array, positions: Array) -> Array:
    best = np.take_along_axis(got, positions[..., None], -1)
    before = np.arange(got.shape[-1]) < positions[..., None]  # argmax gives these a tie
    ahead = (got > best) | ((got == best) & before) | np.isnan(got)
    return np.asarray((ahead.sum(-1) < k) & ~np.isnan(best[..., 0]))


def rows(value: Array) -> Array:
    """Each sample as one vector."""
    return value.reshape(len(np.atleast_1d(value)), -1).astype(np.float64)


def cosine(got: Array, want: Array) -> Array:
    """Equal samples have 1, even if they are zero."""
    got, want = rows(got), rows(want)
    lengths = np.linalg.norm(got, axis=1) * np.linalg.norm(want, axis=1)
    return np.where((got == want).all(1), 1, np.nan_to_num((got * want).sum(1) / lengths))


def l2(got: Array, want: Array) -> Array:
    """The relative L2 error."""
    error, size = (np.linalg.norm(own, axis=1) for own in (rows(got) - rows(want), rows(want)))
    return np.where(error == 0, 0, np.nan_to_num(error / size, nan=1e9, posinf=1e9))


def iou(got: Array, want: Array) -> list[float]:
    """The mean over the classes that either mask has. ``want`` may be classes already."""
    scores = want if want.dtype.kind == "f" else got

    def mask(value: Array) -> Array:
        if value.dtype.kind != "f":
            return value
        if value.ndim > 3 and value.shape[1] > 1:
            return np.asarray(value.argmax(1))
        probabilities = scores.min() >= 0 and scores.max() <= 1  # or else logits
        return value > (0.5 if probabilities else 0)

    def mean(a: Array, b: Array) -> float:
        masks = ((a == own, b == own) for own in np.union1d(a, b))
        return float(np.mean([(x & y).sum() / (x | y).sum() for x, y in masks]))

    got = mask(got)
    return [*map(mean, got, mask(want).reshape(got.shape))]
