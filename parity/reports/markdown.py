"""A run or a diff as Markdown that fits in a pull-request comment.

Whatever comes from a user or a runtime stands in code, where nothing is markup or a mention.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from parity.reports import matrix, terminal
from parity.reports.diff import KINDS, REGRESSIONS, Diff
from parity.reports.record import Record
from parity.reports.text import fence, inert

LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""

_BLOCK_LIMIT = 12_000
_LINE_LIMIT = 400


def _code(text: str) -> str:
    line = " ".join(inert(text).split())[:_LINE_LIMIT]
    return f"{fence(line, 1)} {line} {fence(line, 1)}"


def _block(lines: Sequence[str]) -> str:
    text = "\n".join(line[:_LINE_LIMIT] for line in inert("\n".join(lines)).split("\n"))
    if len(text) > _BLOCK_LIMIT:
        text = text[:_BLOCK_LIMIT].rpartition("\n")[0] + "\n... (the HTML report has the rest)"
    return f"{fence(text, 3)}text\n{text}\n{fence(text, 3)}"


def _section(title: str, lines: Sequence[str], *, folded: bool) -> str:
    if folded:
        return f"<details><summary>{title}</summary>\n\n{_block(lines)}\n\n</details>"
    return f"### {title}\n\n{_block(lines)}"


def _fitted(parts: Iterable[str]) -> str:
    text = ""
    for part in parts:
        if len(text) + len(part) > LIMIT:
            return text + "The rest is left out for length; the HTML report has it all.\n"
        text += part + "\n\n"
    return text


def _notes(record: Record) -> list[str]:
    return [f"- {_code(line)}" for line in (*record.problems, *matrix.warnings(record))]


def run_markdown(record: Record) -> str:
    """The verdict, the matrix, then each failure."""
    parts = [f"## parity: {matrix.verdict(record)}", *_notes(record)]
    if record.results:
        parts.append(_section("Matrix", terminal.summary(record), folded=record.failed))
    for result in record.results:
        if result.failed:
            parts.append(f"### {_code(result.name)}\n\n{_block([terminal.explain(result)])}")
    return _fitted(parts)


def diff_markdown(diff: Diff) -> str:
    """The verdict, the environments' differences, then each kind of change."""
    subject = diff.subject and f"{_code(diff.subject)} · "
    parts = [f"## parity: {subject}{diff.verdict}", _block(terminal.environment_lines(diff))]
    parts += _notes(diff.new)
    for kind in KINDS:
        if changes := diff.of_kind(kind):
            title = f"{kind.capitalize()} ({len(changes):,})"
            lines = terminal.change_lines(diff, kind)
            parts.append(_section(title, lines, folded=kind not in (*REGRESSIONS, "drifted")))
    return _fitted(parts)
