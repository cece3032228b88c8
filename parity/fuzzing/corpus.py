"""The folder that keeps findings and promising graphs from one run to the next.

Each finding has a folder with its reproducer and ``finding.json``. ``seeds.json`` holds the 200
passing graphs that came nearest to their tolerance, which later graphs grow from. Both files have
format 1. ``crashes/`` holds graphs that killed one of parity's own processes. Nothing is deleted.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from filelock import FileLock

from parity.documents.model import Model
from parity.documents.text import read_versioned, write_text
from parity.fuzzing.causes import Symptom
from parity.fuzzing.random_graph import RandomGraph
from parity.results.result import Result

_MOST_SEEDS = 200


class Finding(Model):
    """One cause, and the smallest graph that shows it."""

    format: Literal[1] = 1
    cause: str
    name: str
    """The name of its folder."""
    symptom: Symptom
    specimen: RandomGraph
    result: Result
    patterns: tuple[tuple[str, ...], ...]
    """The traits of each cut-down graph that has shown it."""
    finished: bool = False
    """Whether it has been shrunk to the end, and its files are written."""
    confirmed: bool | None = None
    """Whether its script shows it. None if it has no script."""
    note: str = ""
    """Why it has no script."""
    stands: bool = True
    """False once its graph has passed again, or a known fault has come to cover it."""


class _Seeds(Model):
    format: Literal[1] = 1
    graphs: tuple[tuple[float, RandomGraph], ...] = ()
    """Each with the share of its tolerance that it used."""


class Corpus:
    """Any number of processes may share it. Raises InputError for a damaged file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".lock")
        self._read: dict[Path, tuple[tuple[int, int], Finding]] = {}

    def findings(self) -> list[Finding]:
        """All that are stored now, by name."""
        found = []
        for path in sorted(self.folder.glob("*/finding.json")):
            stat = path.stat()
            stamp = stat.st_ino, stat.st_mtime_ns
            if path not in self._read or self._read[path][0] != stamp:
                self._read[path] = stamp, read_versioned(path, Finding, "finding")
            found.append(self._read[path][1])
        return found

    def update(self, cause: str, change: Callable[[Finding | None], Finding]) -> Finding:
        """Store what ``change`` makes of the finding with this cause, if there is one yet."""
        with self._lock:
            new = change(next((f for f in self.findings() if f.cause == cause), None))
            write_text(self.folder / new.name / "finding.json", new.model_dump_json(indent=1))
        return new

    def seeds(self) -> list[tuple[float, RandomGraph]]:
        """The passing graphs that came nearest to their tolerance."""
        path = self.folder / "seeds.json"
        return list(read_versioned(path, _Seeds, "list of graphs").graphs) if path.exists() else []

    def offer(self, used: float, graph: RandomGraph) -> None:
        """Keep a passing graph, if it is among the nearest."""
        with self._lock:
            others = [entry for entry in self.seeds() if entry[1].key != graph.key]
            best = sorted([(used, graph), *others], key=lambda entry: -entry[0])[:_MOST_SEEDS]
            write_text(self.folder / "seeds.json", _Seeds(graphs=tuple(best)).model_dump_json())
