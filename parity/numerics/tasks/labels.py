"""Telling samples apart, and finding the label of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from parity.arrays import Array, Tensors, digest
from parity.documents.text import read_text
from parity.errors import InputError
from parity.graph.files import TENSOR_SUFFIXES, read_tensors

_MOST_BYTES = 1 << 28

Batches = Callable[[], Iterable[Tensors]]
"""Gives all of the user's samples, in their order."""


def sample_keys(inputs: Tensors) -> list[str]:
    """A hash of each row of a batch."""
    values = [np.atleast_1d(value) for value in inputs.values()]
    rows = max(map(len, values), default=1)
    return [
        digest([x[row : row + 1] if len(x) == rows else x for x in values]) for row in range(rows)
    ]


def read_labels(path: Path) -> Array:
    """From a file of one tensor, or from text with a class at the end of each line."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() in TENSOR_SUFFIXES:
        tensors = read_tensors(path)
        if len(tensors) != 1 and "labels" not in tensors:
            raise InputError(f"{path} should hold one tensor, or one that is called 'labels'")
        return np.atleast_1d(tensors.get("labels", next(iter(tensors.values()))))
    text = read_text(path, limit=_MOST_BYTES)
    try:
        lines = filter(None, (line.split() for line in text.splitlines()))
        return np.array([int(words[-1]) for words in lines], np.int64)
    except (ValueError, OverflowError) as error:
        raise InputError(f"each line of {path} should end in a class's number: {error}") from None


class Places:
    """Where each sample stands in the data. A check batches them in its own ways."""

    def __init__(self, batches: Batches) -> None:
        self._places: dict[str, int] = {}
        self._names: list[str] = []
        self.count = 0
        for batch in batches():
            self._names = [*batch]
            for key in sample_keys(batch):
                self._places.setdefault(key, self.count)
                self.count += 1

    def of(self, inputs: Tensors) -> Array:
        """For each row. It is -1 for one that is not from the data."""
        keys = sample_keys({name: inputs[name] for name in self._names})
        return np.array([self._places.get(key, -1) for key in keys])
