"""Running a script in a real environment, where parity cannot be imported."""

from __future__ import annotations

import os
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from parity.environments.inventory import folder
from parity.environments.pool import Environment, Pool
from parity.environments.process import ChildProcess
from parity.environments.specs import EnvironmentSpec

_MOST_BYTES = 1 << 20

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
