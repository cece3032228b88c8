"""What several commands have in common: options, and showing progress on standard error."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parity.errors import InputError

if TYPE_CHECKING:
    from parity.case.schema import Routes

Texts = list[str] | None
ConfigOption = Annotated[
    Path | None,
    typer.Option(help="Settings file. Default: the nearest parity.yaml or [tool.parity]."),
]
JsonOption = Annotated[
    Path | None, typer.Option("--json", help="Write a run record here.", rich_help_panel="Output")
]


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option whose help does not show its default."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **more)


EnvOption = Annotated[Texts, option("ROLE=ENV", "A preset, interpreter path or pins.")]
MetricOption = Annotated[
    Texts,
    option(
        "[OUTPUT=]NAME[@LABELS][:LIMIT]",
        "top1, top5, cosine, recall10, iou, matched, map, l2 or FILE.py:FUNCTION.",
        rich_help_panel="Comparing",
    ),
]


def _log(verbosity: int) -> None:
    if verbosity:
        from parity.reports.logs import level_of, log_to_terminal

        log_to_terminal(level_of(verbosity))


VerboseOption = Annotated[
    int,
    option(
        "",
        "Log each step, and what the frameworks and TensorRT say. Twice for every call.",
        "--verbose",
        "-v",
        count=True,
        callback=_log,
    ),
]


def discard(report: Path | None, *inputs: Path) -> None:
    """An earlier run's report must not pass for that of a run which stops before it writes one."""
    if report is None:
        return
    if any(report.resolve() == path.expanduser().resolve() for path in inputs):
        raise InputError(f"{report} is the model or its data, so no report is written there")
    if report.is_file() and not report.is_symlink():  # /dev/stdout is a link
        report.unlink()


def routes(frameworks: Texts, targets: Texts, precisions: Texts) -> Routes:
    """The selection that the three options make. Raises InputError for an unknown name."""
    from parity.case.schema import Routes
    from parity.documents.model import under

    chosen = {"frameworks": frameworks, "targets": targets, "precisions": precisions}
    with under():
        return Routes.model_validate({key: names for key, names in chosen.items() if names})
