"""Confirming a script: running it where parity cannot be imported, and reading how it ended.

It is confirmed only if it shows the same kind of mismatch in the same output, or the same error,
fatal signal or exit status in the same step.
"""

from __future__ import annotations

import os
import platform
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from parity.environments.inventory import folder
from parity.environments.pool import Environment, Pool
from parity.environments.process import ChildProcess, fate
from parity.environments.specs import EnvironmentSpec
from parity.reproducing.fault import Fault
from parity.targets.tensorrt.refusals import as_refused

_MOST_BYTES = 1 << 20
_STRUCTURAL = ("missing", "shape", "dtype")
_NEVER = ("ImportError", "ModuleNotFoundError")

_LAUNCH = """\
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.modules["parity"] = None
sys.path.append(sys.argv.pop())
runpy.run_path("reproduce.py", run_name="__main__")
"""


@dataclass(frozen=True)
class Run:
    """How a script ended."""

    status: int | None
    """Negative for a signal, and None if it ran out of time."""
    output: str


@dataclass(frozen=True)
class Loan:
    """ONNX Runtime from another environment, for a framework's that has none."""

    version: str
    folder: Path


def borrow_onnxruntime(pool: Pool, environment: Environment) -> Loan:
    """The harness's own if the Pythons match, and otherwise one that is provisioned."""
    python = ".".join(environment.versions["python"].split(".")[:2])
    if python == ".".join(platform.python_version_tuple()[:2]):
        import onnxruntime

        return Loan(onnxruntime.__version__, Path(folder("onnxruntime")))
    preset = "onnxruntime-py310" if python == "3.10" else "onnxruntime"
    spec = EnvironmentSpec(preset=preset, python=python)
    lender = pool.get("onnxruntime", spec, "parity.targets.onnxruntime.worker")
    place = lender.worker.call("parity.environments.inventory:folder", package="onnxruntime")
    return Loan(lender.versions["onnxruntime"], Path(place))


def run_script(text: str, environment: Environment, loan: Loan | None = None) -> Run:
    """With the interpreter, the variables and the time-out of the environment's worker."""
    worker = environment.worker
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as log:
        here, lent = Path(name), Path(name, "site-packages")
        (here / "reproduce.py").write_text(text, encoding="utf-8")
        lent.mkdir()
        if loan:
            (lent / "onnxruntime").symlink_to(loan.folder)
        script = ChildProcess(
            [worker.python, "-I", "-u", "-c", _LAUNCH, lent],
            cwd=here,
            env={**worker.env, "TMPDIR": name},
            stdout=log,
            stderr=log,
        )
        try:
            status = script.process.wait(worker.timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            script.stop()
        log.seek(max(log.seek(0, os.SEEK_END) - _MOST_BYTES, 0))
        return Run(status, log.read().decode(errors="replace").replace(f"{name}/", ""))


def shows(run: Run, fault: Fault, step: str, label: str | None) -> bool:
    """Whether it shows this very fault: an error in ``step``, or a mismatch in output ``label``."""
    if fault.mismatch:
        kind = fault.mismatch.kind if fault.mismatch.kind in _STRUCTURAL else "values"
        return run.status == 1 and f"MISMATCH in {label}, {kind}: " in run.output
    _, found, last = run.output.rpartition("Step: ")
    if not found or not last.startswith(f"{step}\n") or "OK: the fault" in last:
        return False
    if not all(plain_words(line) in plain_words(last) for line in fault.logged.splitlines()):
        return False
    raised = last.partition("FAILED: ")[2]
    if fault.fatal:
        return not raised and "MISMATCH in " not in last and run.status == fault.cause.exit_status
    if run.status != 1 or not raised or raised.startswith(_NEVER):
        return False
    lines = [line for line in as_refused(fault.complaint).splitlines() if plain_words(line).strip()]
    if not lines:
        return False
    # The kind of error has to lead; TensorRT logs the details before the script raises.
    head, *details = lines[0].split(": ")
    leads = (
        plain_words(text).startswith(plain_words(head))
        for text in (raised, raised.partition(": ")[2])
    )
    details += lines[1:][-1:]
    return any(leads) and all(plain_words(detail) in plain_words(last) for detail in details)


def ending(status: int | None) -> str:
    """How a process ended, in words. It has no status if it ran out of time."""
    return "gave no answer" if status is None else fate(status)


def plain_words(text: str) -> str:
    """Without numbers, paths and generated names, which differ from one process to the next."""
    tokens = re.findall(r"[\w/]+", re.sub(r"\x1b\[[0-9;]*m|\S*/\S*", " ", text))
    return " " + "".join(f"{t} " for t in tokens if t.isalpha() or re.fullmatch(r"[A-Z_]+", t))
