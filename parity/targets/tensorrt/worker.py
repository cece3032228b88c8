"""Runs in a worker: the calls that the harness makes on TensorRT."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from parity.arrays import Tensors
from parity.targets.tensorrt import building, cuda, latency
from parity.targets.tensorrt.installed import LOGGER, RTX, builder, load_plugins, trt
from parity.targets.tensorrt.running import Executor, widened

_PACKAGE = "tensorrt-rtx" if RTX else "tensorrt"

_fresh: dict[str, Any] = {}
"""The engine that was built last, as it left the builder, under the path of its file."""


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


def build(path: str, gpu: bool, plugins: list[str], **request: Any) -> None:
    """Build an engine and save it at ``path``."""
    LOGGER.errors.clear()
    _fresh.clear()
    if gpu:
        cuda.device()
    load_plugins(plugins)
    _fresh[path] = building.build(**request)
    Path(path).write_bytes(memoryview(_fresh[path]))


class Engine:
    """A loaded engine: fresh from the builder the first time, and from its file after that."""

    def __init__(
        self, path: str, plugins: list[str], kernels: str | None, specialise: bool, host_code: bool
    ) -> None:
        LOGGER.errors.clear()
        load_plugins(plugins)
        self._file = Path(kernels) if kernels else None
        self._kernels = self._file.read_bytes() if self._file and self._file.exists() else b""
        plan = _fresh.pop(path) if path in _fresh else Path(path).read_bytes()
        self._executor = Executor(plan, self._kernels, specialise=specialise, host_code=host_code)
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
        """Compute the outputs, of which those that are ``wide`` are int64."""
        LOGGER.errors.clear()
        executor = self._executor
        if general:
            executor = self._general = self._general or executor.general()
        return widened(executor.run(feeds), wide)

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
