"""The entry point of this layer: a case, a script and a report in one folder."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from parity.case.item import Item
from parity.checking.checker import Checker
from parity.documents.model import Model
from parity.documents.text import write_text
from parity.errors import ParityError
from parity.reproducing.casefile import failing_case_text
from parity.reproducing.fault import fault_of
from parity.reproducing.parts import INPUTS, MODEL, cut_out
from parity.reproducing.report import impersonal, report_text
from parity.reproducing.running import borrow_onnxruntime, run_script, shows
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.runtime import runtime_script
from parity.reproducing.scripts.upstream import upstream_script
from parity.results.result import Result


class Reproducer(Model):
    """A folder with ``reproduce.py``, ``report.md``, and the case or the part of a model."""

    folder: Path
    title: str
    project: str
    """Whom the report is for."""
    confirmed: bool | None = None
    """Whether the script showed this very fault. None if it was not run."""
    output: str = ""
    contents: str = ""
    """For a saved model, how much of it the files hold."""


def write_reproducer(
    checker: Checker, item: Item, result: Result, folder: Path, *, confirm: bool = True
) -> Reproducer:
    """Write the files for a failed or known result, and with ``confirm`` run the script.

    Raises ParityError if no script can show the result.
    """
    fault = fault_of(item, result)
    assert result.failure is not None
    if item.case.model:
        opened = checker.model_source(item)  # which keeps its files in being
        item = replace(item, case=opened.case)
    with tempfile.TemporaryDirectory() as scratch:
        scene = Scene(checker, item, fault, Path(scratch))
        if item.case.model is None:
            case = failing_case_text(item, result.failure, checker.settings.config, folder)
            written = _written(scene, folder, confirm)
            write_text(folder / "case.parity.yaml", case)
            return written
        for name in (MODEL, INPUTS):
            if (folder / name).exists():
                raise ParityError(f"{folder / name} exists, so it is left alone")
        cut = cut_out(scene, result, Path(scratch, "part"))
        case_of_part = checker.model_source(cut.item).case.changed(description=cut.contents)
        part = replace(cut.item, case=case_of_part)
        scene = Scene(checker, part, fault_of(part, cut.result), cut.folder)
        written = _written(scene, folder, confirm)
        for name in (MODEL, INPUTS):
            shutil.copy(cut.folder / name, folder)
    return written.model_copy(update={"contents": cut.contents})


def _written(scene: Scene, folder: Path, confirm: bool) -> Reproducer:
    checker, fault = scene.checker, scene.fault
    script = upstream_script(scene) if scene.upstream else runtime_script(scene)
    versions, run, confirmed = dict(scene.environment.versions), None, False
    if confirm:
        loan = None
        if "onnxruntime" in script.packages and "onnxruntime" not in versions:
            loan = borrow_onnxruntime(checker.pool, scene.environment)
            versions["onnxruntime"] = loan.version
        run = run_script(script.text, scene.environment, loan)
        label = scene.labels[fault.mismatch.output] if fault.mismatch else None
        confirmed = shows(run, fault, script.step, label)
    write_text(folder / "reproduce.py", script.text)
    write_text(folder / "report.md", report_text(scene, script, versions, run, confirmed))
    return Reproducer(
        folder=folder,
        title=scene.title,
        project=scene.project,
        confirmed=confirmed if run else None,
        output=impersonal(run.output) if run else "",
    )
