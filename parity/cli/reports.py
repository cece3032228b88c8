"""``parity report``, ``diff``, ``merge``, ``adopt``, ``schema``, ``ops`` and ``faults``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from parity.reports.diff import Diff

HtmlOption = Annotated[Path | None, typer.Option(help="Write a self-contained HTML page here.")]
MarkdownOption = Annotated[Path | None, typer.Option(help="Write Markdown for a comment here.")]


def report(
    run: Annotated[Path, typer.Argument(help="A run record, or a folder of them for a trend.")],
    html: HtmlOption = None,
    markdown: MarkdownOption = None,
) -> None:
    """Show a run. The exit status says only whether the report could be made."""
    from parity.documents.text import write_text
    from parity.reports import terminal
    from parity.reports.html import page
    from parity.reports.markdown import run_markdown
    from parity.reports.record import load_history, load_record

    history = load_history(run) if run.is_dir() else [load_record(run)]
    print(terminal.run_text(history[-1]))
    if html:
        write_text(html, page(history[-1], history=history))
    if markdown:
        write_text(markdown, run_markdown(history[-1]))


def show_diff(found: Diff, html: Path | None, markdown: Path | None) -> None:
    """Print a diff, and write it in the formats that were asked for."""
    from parity.documents.text import write_text
    from parity.reports import terminal
    from parity.reports.html import page
    from parity.reports.markdown import diff_markdown

    print(terminal.diff_text(found))
    if html:
        write_text(html, page(found.new, diff=found))
    if markdown:
        write_text(markdown, diff_markdown(found))


def diff(
    old: Path,
    new: Path,
    html: HtmlOption = None,
    markdown: MarkdownOption = None,
    max_slowdown: Annotated[
        float | None,
        typer.Option(min=0, metavar="PERCENT", help="Fail if a timed engine got this much slower."),
    ] = None,
) -> None:
    """Say what broke, drifted or got fixed between two runs.

    It exits with 1 if an item newly fails or has lost coverage, or if the new run is partial,
    refused a case or failed --parity-require. It exits with 2 if no item can be compared, or if a
    shared GPU leaves --max-slowdown open.
    """
    from parity.reports.diff import diff
    from parity.reports.record import load_record

    found = diff(load_record(old), load_record(new), max_slowdown)
    show_diff(found, html, markdown)
    raise typer.Exit(found.status)


def merge(
    records: list[Path],
    json: Annotated[Path, typer.Option("--json", help="Write the merged record here.")],
) -> None:
    """Join the records of a run's shards.

    It refuses an item that appears twice. If a shard is missing, it marks the record partial and
    exits with 1.
    """
    from parity.reports import terminal
    from parity.reports.merge import merge
    from parity.reports.record import load_record

    merged = merge([load_record(path) for path in records])
    merged.save(json)
    print(terminal.run_text(merged))
    raise typer.Exit(int(merged.failed))


def adopt(run: Annotated[Path, typer.Argument(help="The record of a run that failed.")]) -> None:
    """Print a run's failures as known faults of that release, to review and add to parity.yaml."""
    from parity.errors import InputError
    from parity.reports.record import load_record
    from parity.reports.text import count
    from parity.workflows.adopt import adoptable, adoption_text, declarations

    record = load_record(run)
    if not (found := declarations(record)):
        raise InputError(f"{run} has no failure of a target that a bound can be put on")
    print(adoption_text(found), end="")
    if rest := sum(result.failed and not adoptable(result) for result in record.results):
        print(f"# Left out, as not the target's: {count(rest, 'failure')}.")


def schema(kind: Annotated[str, typer.Argument(help="record or case.")] = "record") -> None:
    """Print the JSON Schema of run records, or of case files."""
    from parity.names import choose
    from parity.reports.case_schema import case_schema
    from parity.reports.record import record_schema

    schemas = {"record": record_schema, "case": case_schema}
    print(schemas[choose("schema", kind, [*schemas])](), end="")


def ops() -> None:
    """Print the ops, their attributes and the frameworks that have them, as Markdown."""
    from parity.checking.checker import Checker
    from parity.reports.pages import ops_page

    with Checker() as checker:
        print(ops_page(checker), end="")


def faults() -> None:
    """Print the upstream faults that stand in current releases, as Markdown."""
    from parity.case.known import listed_faults
    from parity.reports.pages import faults_page

    print(faults_page(listed_faults()), end="")
