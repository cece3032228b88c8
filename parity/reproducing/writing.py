"""The entry point of this layer: a case, a script and a report in one folder."""

from __future__ import annotations

import tempfile
from pathlib import Path

from parity.case.item import Item
from parity.checking.checker import Checker
from parity.documents.model import Model
from parity.documents.text import write_text
from parity.reproducing.casefile import failing_case_text
from parity.reproducing.fault import fault_of
from parity.reproducing.report import impersonal, report_text
from parity.reproducing.running import borrow_onnxruntime, run_script, shows
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.runtime import runtime_script
from parity.reproducing.scripts.upstream import upstream_script
from parity.results.result import Result


class Reproducer(Model):
    """A folder with ``case.parity.yaml``, ``reproduce.py`` and ``report.md``."""

    folder: Path
    title: str
    project: str
    """Whom the report is for."""
    confirmed: bool | None = None
    """Whether the script showed this very fault. None if it was not run."""
    output: str = ""


def write_reproducer(
    checker: Checker, item: Item, result: Result, folder: Path, *, confirm: bool = True
) -> Reproducer:
    """Write the files for a failed or known result, and with ``confirm`` run the script.

    Raises ParityError if no script can show the result.
    """
    fault = fault_of(item, result)
    assert result.failure is not None
    with tempfile.TemporaryDirectory() as scratch:
        scene = Scene(checker, item, fault, Path(scratch))
        script = upstream_script(scene) if scene.upstream else runtime_script(scene)
    case = failing_case_text(item, result.failure, checker.settings.config, folder)
    versions, run, confirmed = dict(scene.environment.versions), None, False
    if confirm:
        loan = None
        if "onnxruntime" in script.packages and "onnxruntime" not in versions:
            loan = borrow_onnxruntime(checker.pool, scene.environment)
            versions["onnxruntime"] = loan.version
        run = run_script(script.text, scene.environment, loan)
        label = scene.labels[fault.mismatch.output] if fault.mismatch else None
        confirmed = shows(run, fault, script.step, label)
    write_text(folder / "case.parity.yaml", case)
    write_text(folder / "reproduce.py", script.text)
    write_text(folder / "report.md", report_text(scene, script, versions, run, confirmed))
    return Reproducer(
        folder=folder,
        title=scene.title,
        project=scene.project,
        confirmed=confirmed if run else None,
        output=impersonal(run.output) if run else "",
    )
