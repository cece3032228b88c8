"""What several commands have in common: options, and showing progress on standard error."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parity.errors import InputError
from parity.reports.text import inert

if TYPE_CHECKING:
    from parity.case.schema import Routes

_QUIET_SECONDS = 15.0

Texts = list[str] | None
ConfigOption = Annotated[
    Path | None, typer.Option(help="Settings file. The default is the nearest parity.yaml.")
]
JsonOption = Annotated[Path | None, typer.Option("--json", help="Write a run record here.")]


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option whose help does not show its default."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **more)


EnvOption = Annotated[Texts, option("ROLE=ENV", "A preset, interpreter path or pins.")]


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


def tell(started: float, line: str) -> None:
    """Print a line of progress, with the seconds since ``started``."""
    print(f"[{time.monotonic() - started:4.0f} s] {inert(line)}", file=sys.stderr, flush=True)


@contextmanager
def steps() -> Iterator[Callable[[str], None]]:
    """Gives a function that announces a step. One that takes long is announced again."""
    started = last = time.monotonic()
    current, done = "starting", threading.Event()

    def say(line: str) -> None:
        nonlocal last
        last = time.monotonic()
        tell(started, line)

    def step(line: str) -> None:
        nonlocal current
        current = line
        say(line)

    def remind() -> None:
        while not done.wait(1):
            if time.monotonic() - last > _QUIET_SECONDS:
                say(f"still at it: {current}")

    threading.Thread(target=remind, daemon=True).start()
    try:
        yield step
    finally:
        done.set()
