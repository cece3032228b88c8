"""The run record: every result of a run, and the environment that it ran in."""

from __future__ import annotations

import contextlib
import glob
import json
import platform
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timezone
from functools import reduce
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

import parity
from parity.documents.model import Model
from parity.documents.text import read_versioned, write_text
from parity.environments.machine import Gpu, visible_gpus
from parity.errors import InputError
from parity.results.result import Result

_SHARE = 0.02
"""The most of a run's time that goes into writing the whole record again."""


class Machine(Model):
    """What a run's results depend on, apart from the cases."""

    parity: str
    python: str
    platform: str
    gpus: tuple[Gpu, ...] = ()
    packages: Mapping[str, Mapping[str, str]] = {}
    """For each framework and target, the version of everything in its environment."""

    @classmethod
    def here(cls, packages: Mapping[str, Mapping[str, str]]) -> Machine:
        """This machine."""
        return cls(
            parity=parity.__version__,
            python=platform.python_version(),
            platform=platform.platform(),
            gpus=visible_gpus(),
            packages=packages,
        )

    def merged(self, other: Machine) -> Machine:
        """The two as one, for processes or hosts that shared a run."""
        gpus = tuple(dict.fromkeys((*self.gpus, *other.gpus)))
        packages = dict(self.packages)
        for role, versions in other.packages.items():
            while packages.get(role, versions) != versions:  # hosts that differ are both kept
                role += "'"
            packages[role] = versions
        return self.model_copy(update={"gpus": gpus, "packages": dict(sorted(packages.items()))})


class Record(Model):
    """One run."""

    format: Literal[1] = 1
    environment: Machine
    created: datetime
    seconds: float = 0.0
    profile: str | None = None
    seed: int | None = None
    shard: tuple[int, int] | None = None
    partial: bool = False
    """Whether the run ended before every item had its turn."""
    problems: tuple[str, ...] = ()
    """What fails the run without being a result: refused cases, unmet requirements, crashes."""
    results: tuple[Result, ...]

    @classmethod
    def of(cls, results: Iterable[Result], environment: Machine, **fields: object) -> Record:
        """A record dated now, with the results in a stable order."""
        ordered = sorted(results, key=lambda result: (result.case, result.route))
        now = datetime.now(timezone.utc).replace(microsecond=0)
        return cls.model_validate(
            {"environment": environment, "created": now, "results": ordered, **fields}
        )

    @property
    def failed(self) -> bool:
        """Whether the run fails: by a result, by a problem, or by being partial."""
        return self.partial or bool(self.problems) or any(r.failed for r in self.results)

    @property
    def stamp(self) -> str:
        """A line that identifies this snapshot of a run, by which a journal names its record."""
        return f"{self.created.isoformat()} {self.seconds} {len(self.results)} {len(self.problems)}"

    def executed(self, target: str) -> int:
        """How many inputs this target really ran and was compared on."""
        return sum(result.examples for result in self.results if result.target == target)

    def stale_faults(self) -> list[str]:
        """The known faults that should have shown somewhere in this run, and showed nowhere."""
        dormant = {name for result in self.results for name in result.dormant}
        return sorted(dormant.difference(*(result.known for result in self.results)))

    def save(self, path: Path) -> None:
        """Write strict JSON, atomically."""
        write_text(path, self.model_dump_json(indent=1) + "\n")


def load_record(path: Path | str) -> Record:
    """Read a record. Raises InputError if it is damaged, or is from a newer release."""
    record = read_versioned(Path(path), Record, "run record")
    return _continued(record, journal_of(Path(path))) if record.partial else record


def journal_of(path: Path) -> Path:
    """Where a run appends the results that its partial record does not hold yet."""
    return path.with_name(f"{path.name}.journal")


def _continued(record: Record, journal: Path) -> Record:
    """A partial record with the results that its journal adds, if the journal belongs to it."""
    try:
        stamp, *lines = journal.read_bytes().split(b"\n")
    except OSError:
        return record
    parts = [record]
    for line in lines if stamp == record.stamp.encode() else ():
        with contextlib.suppress(ValidationError):  # it was cut short
            parts.append(Record.model_validate_json(line))
    machines = {part.environment.model_dump_json(): part.environment for part in parts}
    return Record.of(
        (result for part in parts for result in part.results),
        reduce(Machine.merged, machines.values()),
        **{name: getattr(parts[-1], name) for name in ("created", "seconds", "profile", "seed")},
        shard=record.shard,
        partial=True,
        problems=tuple(dict.fromkeys(problem for part in parts for problem in part.problems)),
    )


def load_history(folder: Path, *, strict: bool = True) -> list[Record]:
    """The records in a folder, oldest first. Unless ``strict``, unreadable ones are left out."""
    records = []
    for path in sorted(folder.glob("*.json")):
        try:
            records.append(load_record(path))
        except InputError:
            if strict:
                raise
    if not records:
        raise InputError(f"{folder} holds no run record")
    return sorted(records, key=lambda record: record.created)


def record_schema() -> str:
    """The JSON Schema of a record."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Record.model_json_schema(), indent=1) + "\n"


class Journal:
    """Keeps a record on disk while its run goes on, so that a kill loses no result.

    It rewrites the record when that is cheap, and in between appends the news to a second file.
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
