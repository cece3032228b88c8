"""Runs in a worker: which ops a framework's table of lowerings holds, and which may refuse."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from types import CodeType, FunctionType

from parity.errors import UnsupportedError


def lowered(worker: str) -> dict[str, bool]:
    """Each op that a framework's worker module has, and whether it never refuses it."""
    table = importlib.import_module(worker).LOWERINGS
    return {op: not _may_refuse(lowering, set()) for op, lowering in table.items()}


def _may_refuse(value: object, seen: set[object]) -> bool:
    """Whether this is a function that names UnsupportedError, itself or through ours."""
    if value is UnsupportedError:
        return True
    if not isinstance(value, FunctionType) or not value.__module__.startswith("parity."):
        return False
    if value in seen:
        return False
    seen.add(value)
    named = [value.__globals__.get(name) for name in _names(value.__code__)]
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    return any(_may_refuse(other, seen) for other in named + enclosed)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
