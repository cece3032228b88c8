"""The fixed vocabulary of stages and verdicts, and reading a name as people spell it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Literal, TypeVar, get_args

from parity.errors import InputError, unknown
from parity.precisions import PRECISIONS
from parity.registry import ROLES

Stage = Literal["native", "export", "convert", "build", "engine"]
UPSTREAM: frozenset[Stage] = frozenset(("native", "export"))
"""The stages before the target has any part."""
Device = Literal["cpu", "gpu"]
Method = Literal["max", "percentile", "entropy"]
"""How calibration picks a range."""
Check = Literal["repeat", "rows", "alone", "reload", "rebuild", "static"]
"""A comparison of an engine with itself."""
Verdict = Literal[
    "pass", "mismatch", "error", "fallback", "known", "built", "unsupported", "skipped"
]

STAGES: tuple[Stage, ...] = get_args(Stage)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FAILURES: tuple[Verdict, ...] = ("mismatch", "error", "fallback")

_Name = TypeVar("_Name", bound=str)


@cache
def _aliases() -> dict[str, str]:
    precisions = {alias: name for name, spec in PRECISIONS.items() for alias in spec.aliases}
    return {alias: name for name, spec in ROLES.items() for alias in spec.aliases} | precisions


def choose(kind: str, text: object, valid: Iterable[_Name]) -> _Name:
    """Return the member of ``valid`` that ``text`` spells, in any letter case or by an alias."""
    folded, names = str(text).strip().lower(), {name.lower(): name for name in valid}
    found = names.get(folded) or names.get(_aliases().get(folded, ""))
    if found is None:
        raise InputError(unknown(kind, text, names.values()))
    return found


def spellings(valid: Iterable[str]) -> list[str]:
    """The names and their aliases."""
    names = list(valid)
    return [*names, *(alias for alias, name in _aliases().items() if name in names)]


def route_name(framework: str, target: str, precision: str, variant: str) -> str:
    """Such as ``paddle-tensorrt-fp16``."""
    return "-".join(filter(None, (framework, target, precision, variant)))
