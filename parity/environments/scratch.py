"""The folder that one run's processes share on a host, and their turns on its GPUs."""

from __future__ import annotations

import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from parity.environments.provision import cache_folder


def _folder(run: str) -> Path:
    return Path(tempfile.gettempdir(), f"parity-{run}")


def remove_scratch(run: str) -> None:
    """Remove what a run's crashed processes have left on this host."""
    shutil.rmtree(_folder(run), ignore_errors=True)


def _door() -> FileLock:
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / "scratch.lock")


class Scratch:
    """One process's membership. The last to leave removes the folder, on whichever host."""

    def __init__(self, run: str) -> None:
        self._run = run
        self.path = _folder(run)
        with _door():
            self.path.mkdir(mode=0o700, exist_ok=True)
            self.seat = next(n for n in itertools.count() if not self._marker(n).exists())
            """This process's number among those of its host, from 0."""
            self._marker(self.seat).touch()

    def _marker(self, seat: int) -> Path:
        return self.path / f"seat-{seat}"

    def leave(self) -> None:
        """Give up the seat."""
        with _door():
            self._marker(self.seat).unlink(missing_ok=True)
            if not any(self.path.glob("seat-*")):
                remove_scratch(self._run)

    @contextmanager
    def turn(self, resource: str, places: int) -> Iterator[None]:
        """Wait until fewer than ``places`` processes hold a turn on ``resource``."""
        for place in itertools.cycle(range(places)):
            lock = FileLock(self.path / f"turn-{resource}-{place}.lock")
            try:
                lock.acquire(blocking=False)
                break
            except Timeout:
                time.sleep(0.05 / places)
        try:
            yield
        finally:
            lock.release()
