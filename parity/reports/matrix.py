"""Arranging a run's results by case and route, and saying what the run amounts to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from parity.names import VERDICTS
from parity.precisions import PRECISIONS, Precision
from parity.registry import FRAMEWORKS, TARGETS
from parity.reports.record import Record
from parity.reports.text import count
from parity.results.result import Result

ALLOWED = "allowed fallback"
_OVERRIDES_SHOWN = 5
_ON_TENSORRT = TARGETS.where(lambda target: target.tensorrt)


class Column(NamedTuple):
    """A route without its framework."""

    target: str
    precision: Precision
    variant: str

    @classmethod
    def of(cls, result: Result) -> Column:
        """The result's column."""
        return cls(result.target, result.precision, result.variant)


def columns(results: Iterable[Result]) -> list[Column]:
    """The columns that these results fill, in the order of the precisions."""
    found = {Column.of(result) for result in results}
    return sorted(found, key=lambda c: (c.target, [*PRECISIONS].index(c.precision), c.variant))


def frameworks(results: Iterable[Result]) -> list[str]:
    """The frameworks of these results, in their usual order."""
    found = {result.framework for result in results}
    return [*(name for name in FRAMEWORKS if name in found), *sorted(found - set(FRAMEWORKS))]


def label(result: Result) -> str:
    """The verdict, with a fallback that the case allows told apart."""
    return ALLOWED if result.allowed else result.verdict


def short_name(case: str) -> str:
    """A case's path without its suffix."""
    return case.removesuffix(".parity.yaml").removesuffix(".parity.yml")


def tally(results: Iterable[Result]) -> str:
    """Such as ``40 pass, 2 known``."""
    counts = Counter(map(label, results))
    return ", ".join(f"{counts[name]:,} {name}" for name in (*VERDICTS, ALLOWED) if counts[name])


def verdict(record: Record) -> str:
    """One line that sums up a run."""
    if record.failed:
        lead = "Failed" if record.problems or any(r.failed for r in record.results) else "Partial"
    elif not any(result.examples for result in record.results):
        predicted = any(own.examples for r in record.results for own in r.predictions)
        lead = "Predicted only, and no runtime ran" if predicted else "Nothing was compared"
    elif any(map(record.executed, _ON_TENSORRT)):
        lead = "Passed"
    else:
        lead = "Passed without running TensorRT"
    return f"{lead}: {tally(record.results) or 'no results'}"


def runtime_lines(record: Record) -> list[str]:
    """What each runtime really did."""
    lines = []
    for runtime in dict.fromkeys(r.runtime for r in record.results if r.runtime):
        own = [result for result in record.results if result.runtime == runtime]
        line = runtime.title
        if runtime.device is None:
            line += f" built {count(sum(r.builds for r in own if r.verdict == 'built'), 'engine')}"
        else:
            compared = count(sum(result.examples for result in own), "comparison")
            line += f" on {runtime.device}: {compared}"
            if not runtime.validated:
                line += "; parity was not validated on this release"
        lines.append(line)
    return lines


def coverage_lines(results: Iterable[Result]) -> list[str]:
    """How much each framework gave to TensorRT, and where it computed its own result."""
    return [
        f"{short_name(r.case)}::{r.route}: {r.coverage}"
        + (f"; native on the {r.native_device.upper()}" if r.native_device else "")
        for r in results
        if r.coverage
    ]


def _overrides(results: Sequence[Result]) -> list[str]:
    """Each tolerance that was not the shipped one, unless it allowed no difference at all."""
    lines = {
        f"The {r.precision} tolerance is overridden in {' and '.join(r.overridden_in)}: "
        f"{r.tolerance.reason}": None
        for r in results
        if r.examples and r.overridden_in and r.tolerance and not r.tolerance.exact
    }
    rest = len(lines) - _OVERRIDES_SHOWN
    return [*lines][:_OVERRIDES_SHOWN] + [f"and {count(rest, 'override')} more"] * (rest > 0)


def warnings(record: Record) -> list[str]:
    """What a reader of a green run must still be told."""
    results, lines = record.results, []
    tensorrt = [result for result in results if result.target in _ON_TENSORRT]
    if tensorrt and not any(result.examples for result in tensorrt):
        why = "" if record.environment.gpus else ": there is no GPU"
        lines.append(f"No TensorRT engine ran{why}. TensorRT's numbers were not checked.")
    lines += _overrides(results)
    skipped = Counter(r.message.partition("\n")[0] for r in results if r.verdict == "skipped")
    lines += [f"{count(number, 'item')} skipped: {why}" for why, number in skipped.items()]
    lines += [
        f"The known fault {name} did not show where it was expected. Has it been fixed?"
        for name in record.stale_faults()
    ]
    if record.partial:
        lines.append("The run is partial: it ended before every item had its turn.")
    return lines
