"""Finding out what can run on this machine, without installing anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from parity.case.settings import Config, Settings
from parity.checking.checker import Checker
from parity.environments.kernels import missing_kernels
from parity.environments.machine import Gpu, visible_gpus
from parity.environments.provision import find_python, is_ready
from parity.environments.specs import complete
from parity.errors import ParityError, UnavailableError, UnsupportedError
from parity.precisions import CONVERTIBLE
from parity.registry import FRAMEWORKS, INSIDE, ROLES
from parity.targets.base import Target

_SYSTEM_PACKAGES = {"libgomp.so": "libgomp1", "libquadmath.so": "libquadmath0"}


@dataclass(frozen=True)
class Finding:
    """One line of the report."""

    subject: str
    state: Literal["ok", "limited", "absent", "broken"]
    detail: str


def examine(config: Config) -> Iterator[Finding]:
    """Look at the GPUs, and start each environment that exists."""
    gpus = visible_gpus()
    for gpu in gpus:
        facts = f"compute capability {gpu.capability}, {gpu.memory_mib:,} MiB, driver {gpu.driver}"
        yield Finding("gpu", "ok", f"{gpu.name}, {facts}")
    if not gpus:
        yield Finding("gpu", "absent", "running engines needs an NVIDIA GPU and its driver")
    with Checker(Settings(config)) as checker:
        for role in ROLES:
            spec = complete(role, config.environments.get(role), next(iter(gpus), None))
            if not spec.interpreter and not is_ready(spec):
                advice = f"made on first use, or now with `parity env {role}`"
                if find_python(str(spec.python)) is None:
                    advice += f"; Python {spec.python} is not installed, so uv will download it"
                yield Finding(role, "absent", advice)
                continue
            try:
                yield _start(checker, role)
                yield from _kernels(checker, role, next(iter(gpus), None))
            except ParityError as error:
                state: Literal["limited", "broken"]
                lacking = isinstance(error, UnavailableError | UnsupportedError)
                state = "limited" if lacking else "broken"
                needed = [name for file, name in _SYSTEM_PACKAGES.items() if file in str(error)]
                advice = f"; install the system package {needed[0]}" if needed else ""
                yield Finding(role, state, str(error).partition("\n")[0] + advice)


def _start(checker: Checker, role: str) -> Finding:
    if role in FRAMEWORKS:
        versions = checker.framework(role).versions
        shown = (*FRAMEWORKS[role].packages, "onnx", "python")
        return Finding(role, "ok", ", ".join(f"{n} {versions[n]}" for n in shown if n in versions))
    target = checker.target(role)
    runtime = target.runtime
    title = runtime.title
    if runtime.device is None:
        return Finding(
            role, "limited", f"{title} builds engines, but cannot run them without a GPU"
        )
    caveat = "" if runtime.validated else "; parity was not validated on this release"
    offered = ", ".join(_precisions(target))
    tested = "" if target.spec.framework else " passes its self-test"
    return Finding(role, "ok", f"{title} on {runtime.device}{tested}: {offered}{caveat}")


def _kernels(checker: Checker, role: str, gpu: Gpu | None) -> Iterator[Finding]:
    """A warning for a GPU build that has no kernels for this GPU."""
    cause = None
    if role in INSIDE:
        cause = checker.target(role).caveat
    elif role in FRAMEWORKS and gpu:
        cause = missing_kernels(checker.framework(role), role, gpu)
    if cause:
        yield Finding(role, "limited", f"warning: {cause}")


def _precisions(target: Target) -> Iterator[str]:
    for precision in CONVERTIBLE:
        try:
            target.check(precision, calibrator=False)
        except UnsupportedError:
            continue
        yield precision
