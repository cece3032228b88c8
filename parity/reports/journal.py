"""Keeping a record on disk while its run goes on, so that a kill loses no result."""

from __future__ import annotations

import contextlib
import glob
import time
from collections.abc import Callable
from pathlib import Path

from parity.reports.record import Record, journal_of

_SHARE = 0.02
"""The most of a run's time that goes into writing the whole record again."""


class Journal:
    """Rewrites the record when that is cheap, and in between appends the news to a second file.

    That file's first line names the record that it continues, and each further line is a small
    record. ``load_record`` reads the two as one.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._tail = path, journal_of(path)
        self._stamp: str | None = None
        self._due = 0.0
        drafts = path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 32}")
        for old in (path, self._tail, *drafts):  # none may pass for this run's, even on a full disk
            with contextlib.suppress(OSError):
                if old.is_file() and not old.is_symlink():
                    old.unlink()

    def add(self, news: Callable[[], Record], whole: Callable[[], Record]) -> None:
        """Put the latest results on disk. Raises no OSError.

        ``news`` gives a record of those alone, and ``whole`` one of the run so far. Both are
        functions because most calls need only one of them, and the whole is costly to make.
        """
        if self._stamp is None or time.monotonic() >= self._due:
            started = time.monotonic()
            try:
                with contextlib.suppress(OSError):  # the final record's failure is reported
                    return self.save(whole())
            finally:
                self._due = started + (time.monotonic() - started) / _SHARE
        if self._stamp is not None:
            with contextlib.suppress(OSError), self._tail.open("a", encoding="utf-8") as file:
                # A line that a full disk cut short must not spoil the next.
                file.write(f"{'' if file.tell() else self._stamp}\n{news().model_dump_json()}")

    def save(self, record: Record) -> None:
        """Write the whole record."""
        record.save(self._path)
        self._stamp = record.stamp
        self._tail.unlink(missing_ok=True)
