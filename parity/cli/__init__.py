"""The ``parity`` command. Commands import what they need when they run, so help is instant."""

from __future__ import annotations

import sys

import typer

from parity.cli import check, conformance, environments, fuzz, judge, reports, reproduce, workflows
from parity.errors import ParityError

app = typer.Typer(
    help="Does the model still compute the same numbers on TensorRT, and if not, who broke them?",
    epilog="Exit status: 0 all agree; 1 a mismatch, failure or regression; 2 could not check.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command(context_settings=workflows.PYTEST_ARGUMENTS)(workflows.run)
app.command()(check.check)
app.command()(judge.judge)
app.command()(reproduce.reproduce)
app.command()(fuzz.fuzz)
app.command()(conformance.conformance)
app.command()(reports.report)
app.command()(reports.diff)
app.command(context_settings=workflows.PYTEST_ARGUMENTS)(workflows.upgrade)
app.command(context_settings=workflows.PYTEST_ARGUMENTS)(workflows.bisect)
app.command(context_settings=workflows.PYTEST_ARGUMENTS)(workflows.nightly)
app.command()(workflows.accept)
app.command(context_settings=workflows.PYTEST_ARGUMENTS)(workflows.bundle)
app.command()(reports.merge)
app.command()(reports.adopt)
app.command()(reports.schema)
app.command()(reports.ops)
app.command()(reports.faults)
app.command()(environments.env)
app.command()(environments.cache)
app.command()(environments.doctor)


def main() -> None:
    """Run the command. Bad input is one line on standard error, and exit status 2."""
    try:
        app(prog_name="parity")
    except (ParityError, OSError) as error:
        from parity.reports.text import inert

        print(f"parity: {inert(str(error))}", file=sys.stderr)
        sys.exit(2)
