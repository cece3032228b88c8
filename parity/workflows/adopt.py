"""Turning a run's failures into declarations of known faults, for the user to review.

A failure that looks like a shipped fault gets that fault's condition and bound, for the new
release. Any other is declared for the cases and the precision in which it was seen, with its error
text or twice its largest error as the bound. Time-outs and faults of a framework are left out.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import yaml

from parity.arrays import digest
from parity.case.known import KnownFault, listed_faults
from parity.numerics.metrics import INFINITE
from parity.reports.record import Record
from parity.results.result import Result

Declaration = dict[str, Any]

_MARGIN = 2  # on the largest error, since the run stopped at the first input that failed
_LONGEST = 120
_HEAD = """\
# Review each entry before you add it to parity.yaml: it turns a failure into an expected one.
# Each holds for one release, and for the cases and the precision in which it was seen.
"""


def adoptable(result: Result) -> bool:
    """Whether the failure is the target's, and not that of a framework or of the machine."""
    late = result.stage in ("convert", "build", "engine") and result.runtime is not None
    timed_out = result.cause is not None and result.cause.kind == "timeout"
    return result.failed and late and not timed_out and not result.predictions


def declarations(record: Record) -> list[Declaration]:
    """One for each cause. A shipped fault that the failures look like is declared once more."""
    groups: dict[str, list[tuple[Declaration, Result]]] = defaultdict(list)
    for result in filter(adoptable, record.results):
        if entry := _as_shipped(result) or _as_seen(result):
            groups[entry["id"]].append((entry, result))
    return [_joined(group) for group in groups.values()]


def adoption_text(found: Iterable[Declaration]) -> str:
    """YAML for a settings file."""
    data = {"known_faults": [*found]}
    return _HEAD + str(yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=100))


def _release(result: Result) -> tuple[str, str]:
    assert result.runtime is not None
    return result.runtime.package, result.runtime.version


def _as_shipped(result: Result) -> Declaration | None:
    """Those conditions are about graphs of ops, so they would not hold for a saved model."""
    package, version = _release(result)
    faults = (f for f in listed_faults() if f.id in result.suspected and isinstance(f, KnownFault))
    fault = next((f for f in faults if not f.stands_in({package: version})), None)
    if fault is None or result.saved_model:
        return None
    fields = fault.model_dump(mode="json", exclude_unset=True, exclude={"example", "onnx"})
    return fields | {"id": f"{fault.id}-in-{version}", "versions": f"{package}=={version}"}


def _as_seen(result: Result) -> Declaration | None:
    if (bound := _bound(result)) is None:
        return None
    package, version = _release(result)
    when = {"targets": result.target, "precisions": result.precision}
    when |= {"variants": result.variant} if result.variant else {}
    alone = [] if "message" in bound else [result.case, result.framework]
    return {
        "id": f"{package}-{version}-{result.stage}-{digest(bound, when, alone)[:6]}",
        "reason": shorten("; ".join(result.message.split("\n")[:2]), 300, placeholder=" ..."),
        "versions": f"{package}=={version}",
        "stage": result.stage,
        "when": when | {"cases": [], "frameworks": []},
        "bound": bound,
    }


def _bound(result: Result) -> dict[str, Any] | None:
    found = result.failure.departure if result.failure else None
    if found is None:
        return {"message": _pattern(result.message.partition("\n")[0])}
    if found.kind in ("missing", "shape", "dtype"):
        return {"message": _pattern(found.message)}
    if found.kind == "nonfinite":
        return {"wrong": "nonfinite"}
    size = result.metrics.get(found.output)
    if found.kind not in ("values", "ceiling") or size is None or size.max_abs >= INFINITE:
        return None
    return {"max_abs": float(f"{_MARGIN * size.max_abs:.2g}")}


def _pattern(line: str) -> str:
    """The end of a line, where the cause stands, with any number in the place of each number."""
    parts = re.split(r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])", line.strip()[-_LONGEST:])
    return r"\d+".join(re.sub(r"[^\w\s,:'=/-]", lambda m: re.escape(m[0]), part) for part in parts)


def _joined(group: list[tuple[Declaration, Result]]) -> Declaration:
    entry = group[0][0]
    if entry["when"].get("cases") == []:
        entry["when"]["cases"] = sorted({result.case for _, result in group})
        entry["when"]["frameworks"] = sorted({result.framework for _, result in group})
    return entry
