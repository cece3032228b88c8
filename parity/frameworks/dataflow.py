"""Runs in a worker: noting a saved model's inner tensors, and which are made from which."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from parity.arrays import Array

Noted = tuple[str, Array, list[str], str]
"""A tensor's key, its value, the keys of those that it is made from, and its place in words."""


class Dataflow:
    """It keeps what depends on the inputs' values, since an exporter folds the rest away."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self._keys: dict[str, list[str]] = {name: [] for name in inputs}
        self._noted: dict[str, Noted] = {}

    def is_live(self, reads: Iterable[str]) -> bool:
        """Whether any of these tensors is an input, or is made from one that was noted."""
        return not self._keys.keys().isdisjoint(reads)

    def note(self, name: str, reads: Iterable[str], value: Array | None, place: str) -> None:
        """A name may be written again. Without a value, it only stands for what it reads."""
        if not self.is_live(reads := [*reads]):
            return
        self._keys[name] = [*{key: 0 for read in reads for key in self._keys.get(read, ())}]
        if value is not None and value.size and value.dtype.kind in "biuf":
            key = f"#{len(self._noted)}"
            self._noted[key], self._keys[name] = (key, value, self._keys[name], place), [key]

    def ending_in(self, outputs: Mapping[str, str]) -> list[Noted]:
        """Everything in turn, and then each output under the model's name for it."""
        found = [*self._noted.values()]
        for ours, name in outputs.items():
            for key in self._keys.get(name, ())[:1]:
                found.append((ours, self._noted[key][1], [key], self._noted[key][3]))
        return found
