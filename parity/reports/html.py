"""A run, a diff or a history as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from parity.names import STAGES
from parity.reports import matrix
from parity.reports.blocks import block_lines
from parity.reports.diff import KINDS, Diff
from parity.reports.predictions import prediction_lines
from parity.reports.record import Record
from parity.reports.terminal import score_lines
from parity.reports.text import inert
from parity.results.result import Result

_TREND_RUNS = 60


def _inert(value: Any) -> Any:
    if isinstance(value, dict):
        return {inert(key): _inert(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_inert(item) for item in value]
    return inert(value) if isinstance(value, str) else value


def _shown(result: Result) -> dict[str, Any]:
    hidden = {
        "anchor",
        "draws",
        "case_hash",
        "inputs_hash",
        "anchor_hash",
        "seconds",
        "predictions",
    }
    fields = result.model_dump(mode="json", exclude=hidden, exclude_none=True)
    if result.coverage:
        fields["coverage"] = str(result.coverage)
    fields["predicted"] = prediction_lines([result])
    fields["scores"] = score_lines([result])
    fields["worth"] = block_lines(result)
    return fields | {"name": result.name, "label": matrix.label(result), "failed": result.failed}


def _trend(history: Sequence[Record]) -> dict[str, Any]:
    """For each case and run: how many items failed and ran, and the most tolerance used."""
    runs = history[-_TREND_RUNS:]
    cases: dict[str, list[list[float] | None]] = {}
    for index, record in enumerate(runs):
        for result in record.results:
            points = cases.setdefault(result.case, [None] * len(runs))
            failed, ran, used = points[index] or (0, 0, 0.0)
            if result.verdict != "known":
                used = max([used, *(metrics.used for metrics in result.metrics.values())])
            points[index] = [failed + result.failed, ran + bool(result.examples), round(used, 4)]
    return {"dates": [f"{record.created:%Y-%m-%d %H:%M}" for record in runs], "cases": cases}


def _changes(diff: Diff) -> dict[str, Any]:
    groups = [
        {"kind": kind, "detail": detail, "names": [change.name for change in changes]}
        for kind in KINDS
        for detail, changes in diff.groups(kind).items()
    ]
    before = {change.name: matrix.label(change.old) for change in diff.changes if change.old}
    return {"environment": diff.environment, "groups": groups, "before": before}


def page(record: Record, *, diff: Diff | None = None, history: Sequence[Record] = ()) -> str:
    """The page for ``record``, with its changes from another run and its trend if given."""
    verdict = diff.verdict if diff else matrix.verdict(record)
    if diff and diff.subject:
        verdict = f"{diff.subject} · {verdict}"
    compared = any(result.examples for result in record.results)
    state, mark = ("good", "✓") if compared else ("warn", "!")
    if diff.status != 0 if diff else record.failed:
        state, mark = "bad", "✗"
    facts = [f"{record.created:%Y-%m-%d %H:%M} UTC", *matrix.runtime_lines(record)]
    facts += [f"{record.profile} profile, seed {record.seed}"] * (record.profile is not None)
    data = {
        "facts": [f"The new run: {matrix.verdict(record)}", *facts] if diff else facts,
        "notes": [*record.problems, *matrix.warnings(record)],
        "stages": STAGES,
        "columns": matrix.columns(record.results),
        "frameworks": matrix.frameworks(record.results),
        "results": [_shown(result) for result in record.results],
        "environment": record.environment.model_dump(mode="json"),
        "diff": _changes(diff) if diff else None,
        "trend": _trend(history) if len(history) > 1 else None,
    }
    assets = files("parity.reports") / "page"
    script = (assets / "page.js").read_text("utf-8")
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        verdict=html.escape(verdict),
        state=state,
        mark=mark,
        style=(assets / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(_inert(data), separators=(",", ":")).replace("<", "\\u003c"),
    )
