"""Making environments with uv, once, however many processes ask."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock
from packaging.version import Version
from platformdirs import user_cache_path

from parity.arrays import digest
from parity.environments.indexes import uv_variables
from parity.environments.process import ChildProcess, fate, was_killed
from parity.environments.specs import EnvironmentSpec
from parity.errors import SetupError, UnavailableError
from parity.shortage import machine_fault, raise_if_short

Progress = Callable[[str], None]

_READY = "parity-ready"
_QUIET_SECONDS = 30

_NO_NETWORK = re.compile("network was disabled|[Nn]etwork connectivity is disabled|error sending")


def cache_folder() -> Path:
    """Where environments and other state that can be made again are kept."""
    return Path(os.environ.get("PARITY_CACHE") or user_cache_path("parity")).absolute()


def location(spec: EnvironmentSpec) -> Path:
    """The folder of a pinned environment. Other pins give another folder."""
    return cache_folder() / "envs" / f"{spec.preset}-{digest(spec.python, sorted(spec.packages))}"


def interpreter(spec: EnvironmentSpec) -> Path:
    """The environment's Python, whether or not it exists yet."""
    return Path(spec.interpreter) if spec.interpreter else location(spec) / "bin" / "python"


def is_ready(spec: EnvironmentSpec) -> bool:
    """Whether the environment can be used without installing anything."""
    finished = spec.interpreter is not None or (location(spec) / _READY).exists()
    return finished and interpreter(spec).is_file() and os.access(interpreter(spec), os.X_OK)


def provide(spec: EnvironmentSpec, progress: Progress, wheels: str | None = None) -> Path:
    """Return the environment's Python, making the environment first if need be.

    With ``wheels``, packages come from that folder alone.
    """
    if spec.interpreter and not is_ready(spec):
        raise SetupError(f"there is no Python interpreter at {spec.interpreter}")
    if not is_ready(spec):
        folder = location(spec)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not is_ready(spec):
                try:
                    _make(spec, folder, progress, wheels)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
    return interpreter(spec)


def _make(spec: EnvironmentSpec, folder: Path, progress: Progress, wheels: str | None) -> None:
    started = time.monotonic()
    progress(f"making the {spec.preset} environment, once: {' '.join(spec.packages)}")
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted install left

    def report(line: str) -> None:
        progress(f"{spec.preset}: {line}")

    python = find_python(str(spec.python)) or spec.python
    if failure := _uv(["venv", "--quiet", "--no-project", f"--python={python}", folder], report):
        raise UnavailableError(
            f"{spec.preset} needs Python {spec.python}, which is not installed and could not be "
            f"downloaded. Install it, or name an interpreter in parity.yaml.\n{failure}"
        )
    # Without bytecode TensorFlow takes four times as long to import, on every start.
    install: list[str | Path] = ["pip", "install", "--compile-bytecode", f"--python={folder}"]
    install += _offline(wheels)
    # PyPI's PyTorch brings gigabytes of CUDA. Its makers' index has a build without.
    lean = spec.preset == "pytorch" and not wheels
    done = lean and not _uv([*install, "--torch-backend=cpu", "--", *spec.packages], report)
    if failure := None if done else _uv([*install, "--", *spec.packages], report):
        cause = f"{' '.join(spec.packages)} does not install"
        if "matching platform tag" in " ".join(failure.split()):
            raise UnavailableError(
                f"{spec.preset} has no build for this machine ({platform.machine()}):\n{failure}"
            )
        if not wheels and _NO_NETWORK.search(" ".join(failure.split())):
            cause += (
                ", since the package index cannot be reached. Run `parity env` once with a "
                "network, or give it `--wheels`"
            )
        raise SetupError(f"{cause}:\n{failure}")
    (folder / _READY).write_text(spec.model_dump_json())
    report(f"ready after {time.monotonic() - started:.0f} s")


def _offline(wheels: str | None) -> list[str]:
    return ["--offline", "--no-index", f"--find-links={wheels}"] if wheels else []


def download_wheels(spec: EnvironmentSpec, folder: Path, progress: Progress) -> None:
    """Put into ``folder`` every wheel that making this environment offline takes."""
    progress(f"downloading the wheels of {spec.preset}")
    python = find_python(str(spec.python)) or spec.python
    pip = ["tool", "run", f"--python={python}", "pip", "wheel", f"--wheel-dir={folder.absolute()}"]
    if failure := _uv([*pip, "--", *spec.packages], progress):
        raise SetupError(f"cannot download {' '.join(spec.packages)}:\n{failure}")


def releases(
    package: str, python: str, *, after: str, before: str, wheels: str | None
) -> list[str]:
    """The final releases between two others, oldest first, that uv finds for this Python."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-deps", "--no-header"]
    command += ["--no-annotate", "--prerelease=disallow", f"--python-version={python}"]
    found = [before]
    while True:
        answer = subprocess.run(
            command + _offline(wheels),
            input=f"{package}>={after},<{found[0]}",
            cwd=_neutral_folder(),
            env=None if wheels else uv_variables(),
            capture_output=True,
            text=True,
        )
        if answer.returncode != 0 and "No solution found" not in answer.stderr:
            raise SetupError(f"cannot list the releases of {package}:\n{answer.stderr.strip()}")
        version = answer.stdout.strip().partition("==")[2]
        if not version or Version(version) == Version(after):
            return found[:-1]
        found.insert(0, version)


def _neutral_folder() -> Path:
    """Where uv runs: away from the user's project, whose uv settings are not meant for us."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return cache_folder()


def _uv(arguments: list[str | Path], report: Progress) -> str | None:
    """Run uv, passing its milestones on. Returns the end of its output if it fails."""
    from uv import find_uv_bin

    child = ChildProcess(  # an orphan would go on writing where the next run makes the environment
        [find_uv_bin(), "--color=never", *arguments],
        cwd=_neutral_folder(),
        env=None if "--no-index" in arguments else uv_variables(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    lines, done, started = [], threading.Event(), time.monotonic()

    def remind() -> None:  # TensorRT's packages download gigabytes while they are "built"
        while not done.wait(_QUIET_SECONDS):
            report(f"still installing, after {time.monotonic() - started:.0f} s")

    threading.Thread(target=remind, daemon=True).start()
    with child.process as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip())
                if line.strip().startswith(("Resolved", "Downloading", "Building", "Installed")):
                    report(line.strip())
            status = process.wait()
        finally:
            done.set()
            child.stop()
    if status == 0:
        return None
    output = "\n".join(lines[-15:])
    if was_killed(status):
        raise machine_fault(f"uv {fate(status)}", output)
    raise_if_short(output, _neutral_folder())
    return output or f"uv {fate(status)}"


def find_python(version: str) -> Path | None:
    """An installed interpreter of this minor version. uv sees only pyenv's active one."""
    for candidate in _candidates(version):
        probe = "import sys; print('%d.%d' % sys.version_info[:2])"
        try:
            answer = subprocess.run([candidate, "-c", probe], capture_output=True, text=True)
        except OSError:
            continue
        if answer.stdout.strip() == version:
            return candidate
    return None


def _candidates(version: str) -> Iterator[Path]:
    name = f"python{version}"
    yield Path(sys.base_prefix, "bin", name)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}*/bin/{name}"), reverse=True)
    yield from (Path(entry, name) for entry in os.get_exec_path())
