"""A run, and one failure, as plain text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from parity.numerics.metrics import Metrics
from parity.reports import matrix
from parity.reports.blocks import block_lines
from parity.reports.diff import KINDS, Diff, Kind
from parity.reports.location import location_lines
from parity.reports.predictions import prediction_lines
from parity.reports.record import Record
from parity.reports.text import count, error_size, inert, table
from parity.results.result import Result

_LETTERS = {
    "pass": "P",
    "mismatch": "M",
    "error": "E",
    "fallback": "F",
    matrix.ALLOWED: "A",
    "known": "K",
    "built": "B",
    "unsupported": "U",
    "skipped": "S",
}

_WORTH = ["L2 allowed", "quantisation loss"]
_CAUSES_SHOWN = 20
_NAMES_SHOWN = 6


def headline(result: Result) -> str:
    """The verdict, the blamed stage and the first line of the cause."""
    blamed = f" at stage {result.stage}" if result.stage else ""
    cause = result.message.partition("\n")[0]
    return inert(f"{result.verdict}{blamed}: {cause}" if cause else result.verdict)


def explain(result: Result) -> str:
    """Everything that is needed to understand and replay a result."""
    lines = [headline(result), *(f"  {line}" for line in result.message.split("\n")[1:])]
    facts = [("case", result.description.strip())]
    if failure := result.failure:
        shapes = ", ".join(f"{name} {list(shape)}" for name, shape in failure.shapes.items())
        shrunk = f", shrunk from {failure.first_draw}" if failure.first_draw != failure.draw else ""
        facts.append(("inputs", f"{shapes} ({failure.draw}{shrunk})"))
    if runtime := result.runtime:
        device = runtime.device or "no GPU"
        facts.append(("runtime", f"{runtime.title} on {device}"))
    if result.coverage:
        facts.append(("coverage", str(result.coverage)))
    if result.tolerance and result.tolerance.reason:
        facts.append(("tolerance", f"overridden: {result.tolerance.reason}"))
    if failure and failure.replay:
        facts.append(("replay", failure.replay))
    lines += table([(f"{name}:", text) for name, text in facts if text])
    if failure and failure.location:
        lines += location_lines(failure.location)
    return inert("\n".join(lines))


def matrix_lines(results: Sequence[Result]) -> list[str]:
    """One row for each case, and one column for each target and precision."""
    columns, frameworks = matrix.columns(results), matrix.frameworks(results)
    cells: dict[str, dict[tuple[matrix.Column, str], str]] = defaultdict(dict)
    for result in results:
        cells[result.case][matrix.Column.of(result), result.framework] = matrix.label(result)
    lettered: set[str] = set()

    def cell(case: str, column: matrix.Column) -> str:
        labels = [cells[case].get((column, framework)) for framework in frameworks]
        if len(set(labels)) == 1:
            return (labels[0] or "").split(" ")[0]
        lettered.update(filter(None, labels))
        return " ".join(_LETTERS[label] if label else "." for label in labels)

    targets = [c.target for c in columns]
    rows = [
        [
            "",
            *("" if target in targets[:index] else target for index, target in enumerate(targets)),
        ],
        ["", *(column.precision for column in columns)],
        ["", *(column.variant for column in columns)],
        *([matrix.short_name(case), *(cell(case, c) for c in columns)] for case in cells),
    ]
    lines = [line for line in table(rows) if line]
    if lettered:
        key = ", ".join(f"{letter} {name}" for name, letter in _LETTERS.items() if name in lettered)
        lines.append(f"Letters are for {', '.join(frameworks)}: {key}.")
    return lines


def summary(record: Record) -> list[str]:
    """The matrix, what ran, and the counts."""
    if not record.results:
        return []
    ran = map(inert, [*matrix.coverage_lines(record.results), *matrix.runtime_lines(record)])
    return [*matrix_lines(record.results), "", *ran, matrix.tally(record.results)]


def _used(metrics: Metrics) -> str:
    return f"{metrics.used:.0%}" if metrics.used < 1e4 else "over 10,000 times"


def _worth(metrics: Metrics) -> list[str]:
    return ["" if value is None else f"{value:.2g}" for value in (metrics.allowed, metrics.loss)]


def _filled(rows: list[list[str]]) -> list[list[str]]:
    """The table without those of its last columns that are empty."""
    first = len(rows[0]) - len(_WORTH)
    kept = [at for at in range(len(rows[0])) if at < first or any(row[at] for row in rows[1:])]
    return [[row[at] for at in kept] for row in rows]


def metrics_lines(result: Result) -> list[str]:
    """A table of each output's metrics."""
    rows = [["output", "max abs", "max rel", "relative L2", "cosine", "tolerance used"]]
    rows[0] += _WORTH
    for name, found in result.metrics.items():
        errors = map(error_size, (found.max_abs, found.max_rel, found.relative_l2))
        rows.append([name, *errors, f"{found.cosine:.6f}", _used(found), *_worth(found)])
    return table(_filled(rows)) if result.metrics else []


def score_lines(results: Sequence[Result]) -> list[str]:
    """The task metrics and the latency of each route, and the metrics that were predicted."""
    lines = [f"{result.route}: {score}" for result in results for score in result.scores]
    lines += [f"{result.route}: latency {result.latency}" for result in results if result.latency]
    predictions = (own for result in results for own in result.predictions)
    return lines + [f"{p.precision}, predicted: {score}" for p in predictions for score in p.scores]


def _notes(record: Record) -> list[str]:
    return [*matrix.warnings(record), *(f"FAILED: {problem}" for problem in record.problems)]


def run_text(record: Record) -> str:
    """A whole run: each failure, the matrix and the verdict."""
    failures = [f"{result.name}\n{explain(result)}\n" for result in record.results if result.failed]
    lines = [*failures[:_CAUSES_SHOWN], *summary(record)[:-1], *_notes(record)]
    return inert("\n".join([*lines, matrix.verdict(record)]))


def check_text(record: Record, status: int, notes: Sequence[str] = ()) -> str:
    """The check of one model: each failure, a line for each route, and the verdict."""
    rows = [["route", "verdict", "inputs", "ran in", "max abs", "relative L2", "tolerance used"]]
    rows[0] += _WORTH
    causes = defaultdict(list)
    for result in record.results:
        if result.failed:
            causes[result.message].append(result)
        worst = reduce(Metrics.worst, result.metrics.values()) if result.metrics else None
        errors = (
            [error_size(worst.max_abs), error_size(worst.relative_l2), _used(worst)]
            if worst
            else []
        )
        errors += _worth(worst) if worst else []
        evidence = result.evidence
        ran = f"{evidence.ran}, {evidence.kind}" if evidence and evidence.ran else ""
        blamed = f" at {result.stage}" if result.stage else ""
        row = [result.route, matrix.label(result) + blamed, str(result.examples), ran, *errors]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    lines = []
    for alike in causes.values():
        lines += [", ".join(result.route for result in alike), explain(alike[0]), ""]
    predicted = prediction_lines(record.results)
    lines += [*table(_filled(rows)), "", *predicted, *[""] * bool(predicted), *notes]
    told = (r for r in record.results if r.verdict in ("pass", "unsupported") or r.allowed)
    lines += [f"{r.route}: {line}" for r in told for line in r.message.splitlines()]
    lines += score_lines(record.results)
    lines += [f"{r.route}: {line}" for r in record.results for line in block_lines(r)]
    lines += matrix.coverage_lines(record.results)
    lines += [*matrix.runtime_lines(record), *matrix.warnings(record), *record.problems]
    verdict = f"Could not check: {matrix.tally(record.results)}"
    return inert("\n".join([*lines, verdict if status == 2 else matrix.verdict(record)]))


def environment_lines(diff: Diff) -> list[str]:
    """What differs between the two runs' environments."""
    rows = [(f"  {name}", old, "->", new) for name, old, new in diff.environment]
    return ["Environment:", *table(rows)] if rows else ["The environments are the same."]


def change_lines(diff: Diff, kind: Kind) -> list[str]:
    """The changes of one kind: each cause, and under it the items that have it."""
    groups, lines = list(diff.groups(kind).items()), []
    for detail, changes in groups[:_CAUSES_SHOWN]:
        lines.append(f"{count(len(changes), 'item')}: {detail}")
        lines += [f"  {change.name}" for change in changes[:_NAMES_SHOWN]]
        if len(changes) > _NAMES_SHOWN:
            lines.append(f"  and {len(changes) - _NAMES_SHOWN:,} more")
        new = changes[0].new
        if kind == "newly failing" and new and new.failure:
            lines += [f"  {line}" for line in new.message.split("\n")[1:3]]
            lines += [f"  replay: {new.failure.replay}"] * bool(new.failure.replay)
    if rest := sum(len(changes) for _, changes in groups[_CAUSES_SHOWN:]):
        lines.append(f"and {count(rest, 'item')} more")
    return lines


def diff_text(diff: Diff) -> str:
    """A whole diff: the environments' differences, the changes and the verdict."""
    lines = environment_lines(diff)
    for kind in KINDS:
        if changes := diff.of_kind(kind):
            lines += ["", f"{kind.capitalize()} ({len(changes):,})"]
            lines += [f"  {line}" for line in change_lines(diff, kind)]
    return inert("\n".join([*lines, "", *_notes(diff.new), diff.verdict]))
