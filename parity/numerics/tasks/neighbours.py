"""Whether embeddings keep their nearest neighbours."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from parity.arrays import Array
from parity.numerics.tasks.estimates import Estimate, Mean
from parity.numerics.tasks.scorers import rows

GALLERY = 1024
"""Neighbours are looked for among so many first samples, which keeps the memory flat."""


class Recall:
    """The share of the k nearest samples, by cosine, that the engine and the model agree on."""

    def __init__(self, k: int) -> None:
        self._k, self._later = k, Mean(self._recalled)
        self._got: list[Array] = []
        self._want: list[Array] = []

    def add(self, got: Array, want: Array) -> None:
        """The first samples fill the gallery, and later ones are looked up in it."""
        got, want, room = _units(got), _units(want), GALLERY - len(self._want)
        if self._want and want.shape[1:] != self._want[0].shape:
            raise ValueError("its embeddings differ in length, so name a pooled output")
        self._got += [*got[:room]]
        self._want += [*want[:room]]
        if len(want) > room:
            self._later.add(got[room:], want[room:])

    def estimate(self) -> Estimate:
        """It takes more than k other samples, or all would be neighbours."""
        if len(self._want) <= self._k + 1:
            return Estimate()
        every = replace(self._later, scorer=lambda *pair: self._recalled(*pair, own=True))
        every.add(np.stack(self._got), np.stack(self._want))
        return every.estimate()

    def _recalled(self, got: Array, want: Array, *, own: bool = False) -> Array:
        def nearest(queries: Array, gallery: list[Array]) -> Array:
            near = queries @ np.stack(gallery).T
            if own:
                np.fill_diagonal(near, -np.inf)
            return np.argsort(-near, axis=1, kind="stable")[:, : self._k]

        ours, theirs = nearest(got, self._got), nearest(want, self._want)
        shared = (ours[:, :, None] == theirs[:, None]).any(1).mean(1)
        return np.where(got.any(1) == want.any(1), shared, 0)


def _units(value: Array) -> Array:
    """A sample that is not finite becomes zero."""
    vectors = rows(value)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(np.isfinite(units).all(1, keepdims=True), units, 0).astype(np.float32)
