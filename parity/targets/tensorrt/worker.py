"""Runs in a worker: the calls that the harness makes on TensorRT."""

from __future__ import annotations

import os
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from parity.arrays import Shape, Tensors
from parity.targets.tensorrt import building, cuda, latency
from parity.targets.tensorrt.installed import LOGGER, RTX, builder, load_plugins, trt
from parity.targets.tensorrt.running import Executor, widened
from parity.targets.tensorrt.turns import taking_turns

_PACKAGE = "tensorrt-rtx" if RTX else "tensorrt"

_fresh: dict[str, Any] = {}
"""The engine that was built last, as it left the builder, under the path of its file."""


class _Compiled(NamedTuple):
    family: str
    path: str
    kernels: bytes


_latest = _Compiled("", "", b"")
"""What TensorRT-RTX has compiled for the latest engine. Its like need most of that too."""


def versions() -> dict[str, str]:
    """The version that was imported."""
    return {_PACKAGE: trt.__version__}


def describe(gpu: bool) -> dict[str, Any]:
    """What this TensorRT offers, and the device that CUDA gives it."""
    return {
        "package": _PACKAGE,
        "device": cuda.device() if gpu else None,
        "flags": list(trt.BuilderFlag.__members__),
        "types": list(trt.DataType.__members__),
        "typed": hasattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED"),
        "calibrator": hasattr(trt, "IInt8MinMaxCalibrator"),
    }


def start_builder() -> None:
    """Spend the seconds that creating a builder takes, which a stored engine does not need."""
    cuda.device()
    builder()


def healthy() -> bool:
    """Whether this process can still use the GPU."""
    return cuda.healthy()


def build(path: str, gpu: bool, plugins: list[str], turns: str | None, **request: Any) -> None:
    """Build an engine and save it at ``path``. This GPU's builders share the file ``turns``."""
    LOGGER.errors.clear()
    _fresh.clear()
    if gpu:
        cuda.device()
    load_plugins(plugins)
    with taking_turns(Path(turns), LOGGER.listeners) if turns else nullcontext():
        _fresh[path] = building.build(**request)
    Path(path).write_bytes(memoryview(_fresh[path]))


def _of_family(family: str | None) -> bytes:
    return Path(family).read_bytes() if family and Path(family).exists() else b""


def _keep_for_family(path: Path, kernels: bytes) -> None:
    if len(kernels) > (path.stat().st_size if path.exists() else 0):
        draft = path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # they only save time
            draft.write_bytes(kernels)
            draft.replace(path)


class Engine:
    """A loaded engine: fresh from the builder the first time, and from its file after that.

    ``family`` is the file in which a run's processes keep the kernels of engines like this one.
    """

    def __init__(
        self,
        path: str,
        plugins: list[str],
        kernels: str | None,
        specialise: bool,
        host_code: bool,
        family: str | None = None,
        profile: int = 0,
    ) -> None:
        LOGGER.errors.clear()
        load_plugins(plugins)
        self._file = Path(kernels) if kernels else None
        self._kernels = self._file.read_bytes() if self._file and self._file.exists() else b""
        plan = _fresh.pop(path) if path in _fresh else Path(path).read_bytes()
        self._family, self._path, self._shapes = family, path, set[tuple[Shape, ...]]()
        alike = family == _latest.family and (path == _latest.path or not self._kernels)
        compiled = _latest.kernels if alike else self._kernels or _of_family(family)
        self._executor = Executor(
            plan, compiled, specialise=specialise, host_code=host_code, profile=profile
        )
        self._general: Executor | None = None

    def specialises(self) -> bool:
        """Whether there are kernels for all shapes and others for each."""
        return RTX and self._executor.dynamic

    def save_kernels(self) -> bool:
        """Write the kernels that TensorRT-RTX has compiled, if there are more than it was given."""
        kernels = self._executor.kernels()
        if not self._file or len(kernels) <= len(self._kernels):
            return False
        self._file.write_bytes(kernels)
        return True

    def run(self, feeds: Tensors, wide: list[str], general: bool) -> Tensors:
        """Compute the outputs, of which those that are ``wide`` have 64 bits."""
        LOGGER.errors.clear()
        executor = self._executor
        if general:
            executor = self._general = self._general or executor.general()
        outputs = executor.run(feeds)
        self._share(tuple(value.shape for value in feeds.values()))
        return widened(outputs, wide)

    def _share(self, shapes: tuple[Shape, ...]) -> None:
        global _latest
        if RTX and self._family and shapes not in self._shapes:
            self._shapes.add(shapes)
            _latest = _Compiled(self._family, self._path, self._executor.kernels())
            _keep_for_family(Path(self._family), _latest.kernels)

    def timed(self, feeds: Tensors) -> dict[str, Any]:
        """Time the engine on inputs that are on the GPU already."""
        LOGGER.errors.clear()
        self._executor.run(feeds)
        return latency.timed(self._executor.enqueue)

    def tensors(self) -> dict[str, Any]:
        """What the engine takes and gives."""
        return self._executor.tensors()

    def describe(self) -> str:
        """The engine inspector's JSON."""
        return self._executor.describe()
