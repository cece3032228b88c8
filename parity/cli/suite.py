"""``parity run`` and ``parity bundle``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typer

from parity.cli.options import JsonOption

PYTEST_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}


class _Failures:
    """Tells failed items from cases that were refused, for which pytest has one exit status."""

    seen = False

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.seen |= report.failed


def _pytest(*arguments: str) -> None:
    import pytest

    failures = _Failures()
    status = pytest.main(["--parity-suite", *arguments], plugins=[failures])
    raise typer.Exit(0 if status == 0 else 1 if failures.seen else 2)


def run(context: typer.Context, json: JsonOption = None) -> None:
    """Run the shipped suite, or the cases named. Other arguments go to pytest."""
    _pytest(*([f"--parity-json={json}"] if json else []), *context.args)


def bundle(context: typer.Context, folder: Path) -> None:
    """Record the frameworks' side of the cases, to replay with `pytest FOLDER` on another host."""
    _pytest(f"--parity-bundle={folder}", *context.args)
