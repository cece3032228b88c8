"""Comparing two releases of a package, and finding the release at which it changed."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from parity.checking.checker import print_progress
from parity.environments.provision import Progress
from parity.errors import InputError, SetupError
from parity.reports.diff import REGRESSIONS, Diff, Kind, diff
from parity.results.retry import Retry
from parity.workflows.release import Package

# What a bisection looks for: the first of these that sets its two ends apart.
_SOUGHT: tuple[tuple[Kind, ...], ...] = (REGRESSIONS, ("newly fixed",), ("drifted", "changed"))


def upgrade(package: Package, old: str, new: str, folder: Path) -> Diff:
    """Run the affected items on both releases. Raises SetupError if either cannot be tested."""
    package.prepare(new)  # before any time is spent on the old one
    before = package.run(old, folder)
    return diff(before, package.run(new, folder, Retry().with_failures(before.results)))


@dataclass(frozen=True)
class Bisection:
    """Where a change came in."""

    last_good: str
    first_bad: str
    untested: tuple[str, ...]
    """Releases between those two that do not install or import, and may be the first instead."""
    diff: Diff
    """From the good end to the first bad release, on the items that changed."""


def bisect(
    package: Package, good: str, bad: str, folder: Path, progress: Progress = print_progress
) -> Bisection | None:
    """The first release after ``good`` that behaves like ``bad``. None if the two are alike."""
    between = package.between(good, bad)
    ends = upgrade(package, good, bad, folder)
    kinds = next((kinds for kinds in _SOUGHT if any(map(ends.of_kind, kinds))), None)
    if kinds is None and ends.status == 2:
        raise InputError(f"nothing was compared between {good} and {bad}; see the logs in {folder}")
    if kinds is None:
        return None
    names = {change.name for change in ends.changes if change.kind in kinds}
    start, end = (
        run.model_copy(update={"results": tuple(r for r in run.results if r.name in names)})
        for run in (ends.old, ends.new)
    )
    retry = Retry(draws=dict.fromkeys(names, ()), only=True)
    retry = retry.with_failures((*start.results, *end.results))
    found, candidates = diff(start, end), list(between)
    while candidates:
        progress(f"{len(candidates)} release(s) left between {good} and {bad}")
        middle = len(candidates) // 2
        try:
            step = diff(start, package.run(candidates[middle], folder, retry))
        except SetupError as error:
            progress(str(error).partition("\n")[0])
            del candidates[middle]
            continue
        if any(change.kind in kinds for change in step.changes):
            bad, found, candidates = candidates[middle], step, candidates[:middle]
        else:
            good, candidates = candidates[middle], candidates[middle + 1 :]
    first = between.index(good) + 1 if good in between else 0
    untested = between[first : between.index(bad) if bad in between else None]
    return Bisection(good, bad, tuple(untested), found)
