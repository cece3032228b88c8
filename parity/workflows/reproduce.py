"""Checking a case, and writing a reproducer for each of its distinct failures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from parity.case.item import Item
from parity.case.schema import Case
from parity.checking.checker import Checker
from parity.checking.items import items_of
from parity.errors import InputError, ParityError
from parity.names import UPSTREAM
from parity.reproducing import Reproducer, write_reproducer
from parity.reproducing.fault import fault_of
from parity.results.result import Result


@dataclass(frozen=True)
class Attempt:
    """One item's result, and what came of it."""

    result: Result
    reproducer: Reproducer | None = None
    note: str = ""
    """Why a failure has no reproducer of its own."""


def reproduce_case(checker: Checker, case: Case, name: str, folder: Path) -> Iterator[Attempt]:
    """Each reproducer goes into the subfolder that is named after its route."""
    items = list(items_of(case.model_copy(update={"profiles": ()}), name, checker.settings))
    if not items:
        raise InputError(f"{name} has no item for this choice of framework, target and precision")
    seen: dict[tuple[object, ...], str] = {}
    for item in items:
        result = checker.check(item)
        if not result.failed:
            yield Attempt(result)
            continue
        try:
            first = seen.setdefault(_identity(item, result), item.route)
            if first == item.route:
                yield Attempt(result, write_reproducer(checker, item, result, folder / item.route))
            else:
                yield Attempt(result, note=f"the same failure as {first}")
        except ParityError as error:
            yield Attempt(result, note=str(error))


def status_of(results: list[Result]) -> int:
    """1 if a stage is at fault, 2 if there is an error besides or nothing was compared, else 0."""
    if any(result.failed and result.stage for result in results):
        return 1
    unchecked = any(result.failed for result in results) or not any(r.examples for r in results)
    return 2 if unchecked else 0


def _identity(item: Item, result: Result) -> tuple[object, ...]:
    """A fault before the target shows on every route from that export."""
    fault = fault_of(item, result)
    what = (fault.mismatch.output, fault.mismatch.kind) if fault.mismatch else fault.complaint
    if fault.stage in UPSTREAM:
        return item.export_name, fault.stage, what
    return item.route if fault.mismatch else (item.target, item.variant), fault.stage, what
