"""The results of ONNX's node tests by op, as text and as Markdown."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from parity.reports import matrix
from parity.reports.record import Record
from parity.reports.terminal import explain
from parity.reports.text import inert, table
from parity.results.result import Result

_COLUMNS = {
    "pass": "right",
    "built": "built, not run",
    "mismatch": "wrong",
    "unsupported": "refused",
    "error": "crashed",
    "skipped": "cannot tell",
}


def _rows(results: Sequence[Result]) -> list[list[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        counts[result.case.partition("/")[0]][result.verdict] += 1
    total = sum(counts.values(), Counter[str]())
    shown = [verdict for verdict in _COLUMNS if total[verdict]]
    rows = [[op, *(f"{own[v]:,}" if own[v] else "" for v in shown)] for op, own in counts.items()]
    return [
        ["op", *(_COLUMNS[v] for v in shown)],
        *rows,
        ["all", *(f"{total[v]:,}" for v in shown)],
    ]


def _heading(record: Record) -> str:
    runtime, version = record.results[0].runtime, record.environment.packages["onnx"]["onnx"]
    assert runtime is not None
    where = f"on {runtime.device}" if runtime.device else "without a GPU, so it only built"
    return f"The node tests of ONNX {version}, on {runtime.title} {where}"


def conformance_text(record: Record, *, reasons: bool) -> str:
    """Each failure, with ``reasons`` also each refusal, and then the table."""
    told = (r for r in record.results if r.failed or (reasons and r.message))
    lines = [f"{result.case}\n{explain(result)}\n" for result in told]
    lines += [f"{_heading(record)}:", *table(_rows(record.results)), *matrix.warnings(record)]
    return inert("\n".join(lines))


def conformance_markdown(record: Record) -> str:
    """The table, under a line that says what ran."""
    head, *rows = _rows(record.results)
    lines = ["| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows)]
    return "\n".join([f"{_heading(record)}:", "", *lines, ""])
