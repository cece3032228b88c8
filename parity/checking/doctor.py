"""Finding out what can run on this machine, without installing anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from parity.checking.checker import Checker
from parity.checking.settings import Config, Settings
from parity.environments.gpu import Gpu, visible_gpus
from parity.environments.kernels import missing_kernels
from parity.environments.provision import find_python, is_ready
from parity.environments.specs import ROLES, complete
from parity.errors import ParityError, UnavailableError, UnsupportedError
from parity.names import FRAMEWORKS, INSIDE, PRECISIONS, TARGETS, choose
from parity.targets.base import Target
from parity.targets.embedded import EmbeddedTarget

_SHOWN = ("tensorflow", "tf2onnx", "mxnet", "paddlepaddle", "paddle2onnx", "onnx", "python")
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
        versions = checker.framework(choose("framework", role, FRAMEWORKS)).versions
        return Finding(role, "ok", ", ".join(f"{n} {versions[n]}" for n in _SHOWN if n in versions))
    target = checker.target(choose("target", role, TARGETS))
    runtime = target.runtime
    title = runtime.title
    if runtime.device is None:
        return Finding(
            role, "limited", f"{title} builds engines, but cannot run them without a GPU"
        )
    caveat = "" if runtime.validated else "; parity was not validated on this release"
    offered = ", ".join(_precisions(target))
    tested = "" if isinstance(target, EmbeddedTarget) else " passes its self-test"
    return Finding(role, "ok", f"{title} on {runtime.device}{tested}: {offered}{caveat}")


def _kernels(checker: Checker, role: str, gpu: Gpu | None) -> Iterator[Finding]:
    """A warning for a GPU build that has no kernels for this GPU."""
    cause = None
    if role in INSIDE:
        target = checker.target(choose("target", role, TARGETS))
        cause = target.caveat if isinstance(target, EmbeddedTarget) else None
    elif role in FRAMEWORKS and gpu:
        name = choose("framework", role, FRAMEWORKS)
        cause = missing_kernels(checker.framework(name), name, gpu)
    if cause:
        yield Finding(role, "limited", f"warning: {cause}")


def _precisions(target: Target | EmbeddedTarget) -> Iterator[str]:
    for precision in PRECISIONS:
        try:
            target.check(precision, calibrator=False)
        except UnsupportedError:
            continue
        yield precision
