"""The run record: every result of a run, and the environment that it ran in."""

from __future__ import annotations

import contextlib
import json
import platform
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from functools import reduce
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

import parity
from parity.documents.model import Model
from parity.documents.stored import read_versioned
from parity.documents.text import write_text
from parity.environments.gpu import Gpu, visible_gpus
from parity.errors import InputError
from parity.results.result import Result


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
