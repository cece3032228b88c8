"""Keeping a run's other processes off a GPU for a while."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


class Gate:
    """Each process passes it once for each input. Builds and checks that are under way go on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._closed = False

    def wait(self) -> None:
        """Return once no other process keeps it closed."""
        if not self._closed:
            with FileLock(self._path):
                pass

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Meanwhile, only this process passes."""
        if self._closed:
            yield
            return
        with FileLock(self._path):
            self._closed = True
            try:
                yield
            finally:
                self._closed = False
