"""The ``parity`` command. Commands import what they need when they run, so help is instant."""

from __future__ import annotations

import sys
from typing import Any

import typer

from parity.cli import (
    check,
    conformance,
    environments,
    fix,
    fuzz,
    judge,
    reference,
    reports,
    reproduce,
    workflows,
)
from parity.cli.help import Commands, Sectioned
from parity.errors import ParityError

app = typer.Typer(
    cls=Commands,
    help="Does the model still compute the same numbers on TensorRT, and if not, who broke them?",
    epilog="Exit status: 0 all agree; 1 a mismatch, failure or regression; 2 could not check.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SECTIONS: dict[str, list[Any]] = {
    "Start here": [check.check, fix.fix, judge.judge],
    "Suites and CI": [
        workflows.run,
        workflows.nightly,
        workflows.accept,
        workflows.bundle,
        reports.merge,
        reports.adopt,
    ],
    "Reports and upgrades": [reports.report, reports.diff, workflows.upgrade, workflows.bisect],
    "Finding faults": [reproduce.reproduce, fuzz.fuzz, conformance.conformance],
    "This machine": [environments.doctor, environments.env, environments.cache],
    "Reference": [reference.reference, reports.ops, reports.faults, reports.schema],
}
_WITH_PYTEST = ("run", "upgrade", "bisect", "nightly", "bundle")

for _title, _commands in _SECTIONS.items():
    for _command in _commands:
        app.command(
            cls=Sectioned if _command in (check.check, fix.fix) else None,
            context_settings=workflows.PYTEST_ARGUMENTS
            if _command.__name__ in _WITH_PYTEST
            else None,
            rich_help_panel=_title,
        )(_command)


def main() -> None:
    """Run the command. Bad input is one line on standard error, and exit status 2."""
    try:
        app(prog_name="parity")
    except (ParityError, OSError) as error:
        from parity.reports.text import inert

        print(f"parity: {inert(str(error))}", file=sys.stderr)
        sys.exit(2)
