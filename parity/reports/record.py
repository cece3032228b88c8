"""The run record: every result of a run, and the environment that it ran in."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

import parity
from parity.checking.result import Result
from parity.documents.model import Model, first_error
from parity.documents.text import read_text, write_text
from parity.environments.gpu import Gpu, visible_gpus
from parity.errors import InputError

FORMAT = 1
_MAX_BYTES = 2**30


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
        """The two as one, for processes that shared a run."""
        gpus = tuple(dict.fromkeys((*self.gpus, *other.gpus)))
        packages = dict(sorted({**self.packages, **other.packages}.items()))
        return self.model_copy(update={"gpus": gpus, "packages": packages})


class Record(Model):
    """One run."""

    format: Literal[1] = 1
    environment: Machine
    created: datetime
    seconds: float = 0.0
    profile: str | None = None
    seed: int | None = None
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
    try:
        data = json.loads(read_text(Path(path), limit=_MAX_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not a whole run record: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path} is not a run record: it is nested too deeply") from None
    if not isinstance(data, dict) or not {"format", "results"} <= set(data):
        raise InputError(f"{path} is not a run record: it has no format and results")
    if data["format"] != FORMAT:
        raise InputError(
            f"{path} has format {data['format']!r}, and this release reads {FORMAT}; upgrade parity"
        )
    try:
        return Record.model_validate(data)
    except ValidationError as error:
        cause = first_error(error)
        raise InputError(f"{path} is damaged at {'.'.join(map(str, cause.at))}: {cause}") from None
