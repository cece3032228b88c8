"""The folder that one run's processes share on a host, and their turns on its GPUs.

Each process that uses the folder holds a shared lock on its ``members`` file. The kernel releases
the lock even if the process is killed. So a folder whose file nobody has locked is left over from
an earlier run, and whoever finds one removes it.
"""

from __future__ import annotations

import atexit
import fcntl
import itertools
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout


def _folder(run: str) -> Path:
    return Path(tempfile.gettempdir(), f"parity-run-{run}")


def _lock(path: Path, how: int) -> int | None:
    """A descriptor that holds the lock. None if it is taken, or the folder has been removed."""
    with suppress(FileNotFoundError, BlockingIOError):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, how)
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return os.dup(descriptor)
        finally:
            os.close(descriptor)
    return None


def _remove_if_unused(folder: Path) -> None:
    with suppress(OSError):
        if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
            return
        if (held := _lock(folder / "members", fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            try:  # under another name, so that nobody joins half a folder
                shutil.rmtree(folder.rename(_folder(uuid.uuid4().hex)), ignore_errors=True)
            finally:
                os.close(held)


def remove_scratch(run: str) -> None:
    """Remove what a run's crashed processes have left on this host."""
    shutil.rmtree(_folder(run), ignore_errors=True)


def lasting_folder() -> Path:
    """A new folder, which lasts as long as this process."""
    return Path(tempfile.mkdtemp(dir=_own().path))


def is_lasting(path: str) -> bool:
    """Whether a file is in such a folder, and so is parity's own copy of something."""
    return bool(_own.cache_info().currsize) and Path(path).is_relative_to(_own().path)


@cache
def _own() -> Scratch:
    scratch = Scratch(uuid.uuid4().hex)
    atexit.register(scratch.leave)
    return scratch


class Scratch:
    """One process's use of a run's folder. On each host, the last to leave removes the folder."""

    def __init__(self, run: str) -> None:
        self.path = _folder(run)
        for other in self.path.parent.glob(_folder("*").name):
            if other != self.path:
                _remove_if_unused(other)
        member = None
        while member is None:
            self.path.mkdir(mode=0o700, exist_ok=True)
            member = _lock(self.path / "members", fcntl.LOCK_SH)
        self.seat = 0
        """This process's number among those of its host, from 0."""
        while (seat := self._take(self.seat)) is None:
            self.seat += 1
        self._held = [member, seat]
        self.temporary = self.path / "tmp"
        """Where workers keep their temporary files."""
        self.temporary.mkdir(exist_ok=True)

    def _take(self, seat: int) -> int | None:
        self.path.stat()  # if it has been removed by hand, no seat will ever be free
        return _lock(self.path / f"seat-{seat}", fcntl.LOCK_EX | fcntl.LOCK_NB)

    def leave(self) -> None:
        """Give up the seat."""
        while self._held:
            os.close(self._held.pop())
        _remove_if_unused(self.path)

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
