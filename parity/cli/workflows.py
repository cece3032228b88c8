"""``parity run``, ``bundle``, ``upgrade``, ``bisect``, ``nightly`` and ``accept``."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from parity.cli.options import JsonOption
from parity.cli.reports import HtmlOption, MarkdownOption, show_diff

PYTEST_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}

_Role = Annotated[str | None, typer.Option(help="The environment that holds another package.")]
_Out = Annotated[Path | None, typer.Option(help="The folder for records, logs and reports.")]
_History = Annotated[Path, typer.Option(help="The folder that keeps the nights' records.")]

_HISTORY = Path(".parity/nightly")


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
    """Record the frameworks' side of the cases, to replay with `pytest FOLDER` on another host.

    Each case and framework gets a folder with its ONNX files, inputs, calibration batches, results
    and versions. A replay reads nothing outside it, so a case cannot be bundled if it names builder
    plugins, or gives a target an interpreter, `env` or a pin by URL. Put those in a variant in the
    GPU host's settings. A failure shrinks only among the recorded draws.
    """
    _pytest(f"--parity-bundle={folder}", *context.args)


def _folder(out: Path | None, package: str, one: str, other: str) -> Path:
    from parity.workflows.upgrade import parse_version

    return out or Path(".parity", f"{package}-{parse_version(one)}-to-{parse_version(other)}")


def upgrade(
    context: typer.Context,
    package: str,
    old: str,
    new: str,
    role: _Role = None,
    out: _Out = None,
    html: HtmlOption = None,
    markdown: MarkdownOption = None,
    json: JsonOption = None,
) -> None:
    """Run the affected items on two releases of a package. Other arguments go to pytest.

    PACKAGE may be torch, onnxscript, tensorflow, tf2onnx, keras, mxnet, paddlepaddle, paddle2onnx,
    onnxruntime, tensorrt or tensorrt-rtx. Any other needs --role. A release that does not install
    or import is tried again with NumPy, ONNX and protobuf unpinned. If it still does not, the exit
    status is 2.
    """
    from parity.workflows.upgrade import Package, upgrade

    subject = Package(package, context.args, role=role)
    folder = _folder(out, subject.name, old, new)
    found = upgrade(subject, old, new, folder).about(subject.name, old, new)
    show_diff(found, html or folder / "report.html", markdown or folder / "report.md")
    if json:
        found.new.save(json)
    print(f"\nThe report is {html or folder / 'report.html'}")
    raise typer.Exit(found.status)


def bisect(
    context: typer.Context, package: str, good: str, bad: str, role: _Role = None, out: _Out = None
) -> None:
    """Find the first release that behaves like BAD. Other arguments go to pytest.

    Only the items that differ are run again, on the inputs that failed. If nothing regressed
    between the two ends, it looks for the release that fixed something or made it drift. It skips
    releases that cannot be tested, and names those that may be the first instead.
    """
    from parity.workflows.upgrade import Package, bisect

    subject = Package(package, context.args, role=role)
    folder = _folder(out, subject.name, good, bad)
    found = bisect(subject, good, bad, folder)
    if found is None:
        print(f"{subject.name} {good} and {bad} behave alike on these cases: nothing to bisect.")
        return
    changes = found.diff.about(subject.name, good, found.first_bad)
    show_diff(changes, folder / "report.html", folder / "report.md")
    what = "bad" if found.diff.regressed else "changed"
    print(f"\nThe first {what} release is {subject.name} {found.first_bad}.")
    print(f"The last one before the change is {found.last_good}.")
    if found.untested:
        print(f"Between them, {', '.join(found.untested)} could not be tested, and may be first.")
    raise typer.Exit(int(found.diff.regressed))


def nightly(
    context: typer.Context,
    history: _History = _HISTORY,
    require: Annotated[str, typer.Option(help="The target that has to execute.")] = "tensorrt",
) -> None:
    """Run with fresh draws and compare with the baseline. Other arguments go to pytest.

    The history holds each night's record under runs/, the last accepted one as baseline.json, each
    item's last 20 failing draws in failures.json (the format of --parity-retry), and report.html
    and summary.md.
    """
    from parity.workflows.nightly import History

    kept = History(history)
    night = kept.night(context.args, require=require)
    if night.diff:
        show_diff(night.diff, None, None)
    if night.accepted:
        print(f"\nThis run is the new baseline. The report is {kept.page}")
    else:
        state = "The baseline stays" if night.diff else "There is no baseline yet"
        command = ["parity", "accept", *["--history", str(history)] * (history != _HISTORY)]
        print(f"\n{state}; `{shlex.join(command)}` makes this run the baseline.")
        print(f"The report is {kept.page}")
    raise typer.Exit(int(night.failed))


def accept(
    run: Annotated[Path | None, typer.Argument(help="The default is the latest night.")] = None,
    history: _History = _HISTORY,
) -> None:
    """Make a nightly run the baseline, whatever its results."""
    from parity.workflows.nightly import History

    print(f"The baseline is now {History(history).accept(run)}")
