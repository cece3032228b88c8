"""The harness's side of TensorRT."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from parity.arrays import Tensors, digest
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker, WorkerError
from parity.errors import (
    InputError,
    MachineError,
    SetupError,
    UnavailableError,
    UnsupportedError,
    unknown,
)
from parity.precisions import PRECISIONS, QUANTISED, Precision
from parity.registry import TargetSpec
from parity.targets.base import Engine, Inspection, Request, Runtime, Target
from parity.targets.builder import Builder
from parity.targets.latency import Latency
from parity.targets.tensorrt.inspection import read_inspection
from parity.targets.tensorrt.refusals import with_node_named
from parity.targets.tensorrt.reuse import CALIBRATION, ENGINE, KERNELS, Reuse

_MODULE = "parity.targets.tensorrt.worker"

VALIDATED = {"tensorrt": ("8.5.3.", "8.6.0"), "tensorrt-rtx": ("1.6.",)}
"""The releases on which the shipped suite has run engines."""


def build_arguments(request: Request, *, typed: bool) -> dict[str, Any]:
    """What ``building.build`` takes beside the model, in the worker and in a reproducer."""
    precision = PRECISIONS[request.precision]
    flag = None if typed else precision.tensorrt_flag
    by_nodes = request.precision in QUANTISED and not request.calibration  # Q/DQ say it already
    settings = {"workspace", "flags", "optimization_level"}
    return {
        "profiles": request.profiles,
        "settings": request.builder.model_dump(mode="json", include=settings),
        "tf32": request.precision == "tf32",
        "typed": typed,
        "flag": flag,
        "dtype": precision.tensorrt_type if flag and request.constrain and not by_nodes else None,
        "products_only": request.precision in QUANTISED,
        "kept": dict(request.kept),
    }


class TensorRT(Target):
    """One installed TensorRT or TensorRT-RTX."""

    def __init__(self, spec: TargetSpec, pool: Pool, chosen: EnvironmentSpec | None) -> None:
        environment = pool.get(spec.name, chosen, _MODULE, gpu=True)
        super().__init__(spec, environment)
        self._worker = environment.worker
        try:
            self._offers = self._worker.call(f"{_MODULE}:describe", gpu=pool.gpu is not None)
        except WorkerError as error:
            raise SetupError(f"the driver lists a GPU that CUDA cannot use: {error}") from None
        package, device = self._offers["package"], self._offers["device"]
        version = self.versions[package]
        self.runtime = Runtime(
            package=package,
            version=version,
            device=device and device["name"],
            validated=version.startswith(VALIDATED[package]),
        )
        self.ignores_tf32_flag = package == "tensorrt-rtx"
        self._title = f"{package} {version}"
        store, identity = pool.store, environment.identity
        self._reuse = Reuse(store, identity, pool.gpu) if store and identity else None
        self._timings = self._turns = None
        self._shared = pool.temporary
        self.times_kernels = package != "tensorrt-rtx"
        if pool.gpu and self.times_kernels:
            stack = digest(version, pool.gpu.name, pool.gpu.driver)
            self._timings = pool.cache / "timings" / f"{stack}.cache"
            self._turns = pool.temporary / f"turns-{digest(pool.gpu.uuid)}"
        if device is None and package != "tensorrt-rtx":
            raise UnavailableError(f"{self._title} needs a GPU even to build, and there is none")

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Refuse what this release or this GPU lacks."""
        kind, capability = PRECISIONS[precision].tensorrt_type, PRECISIONS[precision].capability
        old = self.runtime.package == "tensorrt" and self.runtime.version.startswith("8.")
        if kind not in self._offers["types"] or (old and kind == "FP8"):
            raise UnsupportedError(f"{self._title} has no {precision}")
        if calibrator and not self._offers["calibrator"]:
            raise UnsupportedError(f"{self._title} has no INT8 calibrator")
        device = self._offers["device"]
        if device and tuple(device["capability"]) < capability:
            raise UnsupportedError(
                "{} has compute capability {}.{}, and {} needs {}.{}".format(
                    device["name"], *device["capability"], precision, *capability
                )
            )

    def needs_types(self, precision: Precision) -> bool:
        """Releases up to 10 have flags, which are used for all but fp8 and fp4."""
        flagless = PRECISIONS[precision].onnx_type and not PRECISIONS[precision].tensorrt_flag
        return "FP16" not in self._offers["flags"] or bool(flagless)

    def build(self, request: Request) -> TensorRTEngine:
        """Parse and build. TensorRT-RTX does so without a GPU."""
        path, gpu = request.folder / ENGINE, self.runtime.device is not None
        for flag in request.builder.flags:
            if flag not in self._offers["flags"]:
                raise InputError(f"{self._title}: {unknown('flag', flag, self._offers['flags'])}")
        try:
            self._worker.call(f"{_MODULE}:load_plugins", paths=request.builder.plugins)
        except WorkerError as error:
            raise InputError(str(error)) from None
        typed = self.needs_types(request.precision) or (request.typed and self._offers["typed"])
        arguments = {
            "path": str(path),
            "gpu": gpu,
            "onnx": str(request.onnx),
            "folder": str(request.folder),
            "plugins": list(request.builder.plugins),
            "calibration": list(request.calibration),
            "entropy": request.entropy,
            "plugin_nodes": request.plugin_nodes,
            "shape_values": dict(request.shape_values),
            "timings": self._timings and str(self._timings),
            **build_arguments(request, typed=typed),
        }
        reuse = None if request.anew else self._reuse
        key = reuse and reuse.key(arguments)
        if not (reuse and key and reuse.get(key, request.folder)):
            self._build(arguments, request.family)
            if reuse and key:
                reuse.put(key, request.folder)
        compiles = reuse if key and not self.times_kernels else None
        own = request.builder.model_copy(update={"host_code": True})  # it is TensorRT's own code
        family = None
        if request.family and not request.anew:
            family = str(self._shared / f"{digest(request.family, self._title)}.kernels")
        return TensorRTEngine(
            self._worker, path, request.folder, own, request.wide, compiles, family
        )

    def _build(self, arguments: dict[str, Any], family: str | None) -> None:
        with contextlib.ExitStack() as stack:
            if arguments["gpu"]:
                stack.enter_context(_recovering(self._worker))
                self._worker.call(f"{_MODULE}:start_builder")  # before others wait for the lock
            if self._timings:
                self._timings.parent.mkdir(parents=True, exist_ok=True)
            if self._timings and family:
                stack.enter_context(FileLock(self._timings.with_name(f"{family}.lock")))
            turns = self._turns and str(self._turns)
            try:
                self._worker.call(f"{_MODULE}:build", turns=turns, **arguments)
            except WorkerError as error:
                named = with_node_named(error.reason, Path(arguments["onnx"]))
                if named == error.reason:
                    raise
                raise WorkerError(named) from None

    def load(
        self, path: Path, folder: Path, builder: Builder, wide: Sequence[str]
    ) -> TensorRTEngine:
        """An engine that was built elsewhere. What is learnt about it is saved in ``folder``."""
        return TensorRTEngine(self._worker, path, folder, builder, wide)

    def describe_engine(self, path: Path, builder: Builder) -> dict[str, Any]:
        """An engine's ``inputs``, each with its ``dtype``, its ``outputs`` and its ``profiles``."""
        with contextlib.closing(self.load(path, path.parent, builder, ())) as engine:
            return engine.tensors()


class TensorRTEngine(Engine):
    """A built engine, which is loaded when it is first used."""

    def __init__(
        self,
        worker: Worker,
        path: Path,
        folder: Path,
        builder: Builder,
        wide: Sequence[str],
        kernels: Reuse | None = None,
        family: str | None = None,
    ) -> None:
        self._family = family
        self._kernels = kernels
        self._worker = worker
        self._path = path
        self._folder = folder
        self._builder = builder
        self._wide = wide
        self._remote: Remote | None = None
        self._general = False

    def _loaded(self) -> Remote:
        if self._remote is None:
            if self._kernels:
                self._kernels.get_kernels(self._path)
            self._remote = self._worker.create(
                f"{_MODULE}:Engine",
                path=str(self._path),
                plugins=self._builder.plugins,
                kernels=self._kernels and str(self._path.with_name(KERNELS)),
                specialise=self._builder.specialization != "none",
                host_code=self._builder.host_code,
                family=self._family,
                profile=self._builder.profile or 0,
            )
        return self._remote

    def tensors(self) -> dict[str, Any]:
        """What the engine takes and gives."""
        with _recovering(self._worker):
            return dict(self._loaded().call("tensors"))

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs on the GPU."""
        with _recovering(self._worker):
            outputs: Tensors = self._loaded().call(
                "run", feeds=feeds, wide=self._wide, general=self._general
            )
        return outputs

    def latency(self, feeds: Tensors) -> Latency:
        """Time the engine on the GPU."""
        with _recovering(self._worker):
            return Latency.of(**self._loaded().call("timed", feeds=feeds))

    def general(self) -> TensorRTEngine | None:
        """The same engine with the kernels that TensorRT-RTX has for all shapes."""
        if self._general or self._builder.specialization != "lazy" or not self._specialises:
            return None
        other = copy.copy(self)
        other._general = True
        return other

    @cached_property
    def _specialises(self) -> bool:
        with _recovering(self._worker):
            return bool(self._loaded().call("specialises"))

    def inspect(self) -> Inspection:
        """Read the engine inspector, whose report is saved beside the engine."""
        with _recovering(self._worker):
            report = self._loaded().call("describe")
        (self._folder / "layers.json").write_text(report, encoding="utf-8")
        cache = self._folder / CALIBRATION
        return read_inspection(report, cache.read_text("utf-8") if cache.exists() else "")

    def reloaded(self) -> TensorRTEngine:
        """A second copy, which is read from the file."""
        self._loaded()
        place = (self._worker, self._path, self._folder)
        return TensorRTEngine(*place, self._builder, self._wide, self._kernels, self._family)

    def close(self) -> None:
        """Free the engine and its buffers."""
        if self._kernels and self._remote is not None and self._remote.alive:
            with contextlib.suppress(WorkerError, MachineError):
                if self._remote.call("save_kernels"):
                    self._kernels.put_kernels(self._path)
        if self._remote is not None:
            self._remote.close()


@contextlib.contextmanager
def _recovering(worker: Worker) -> Iterator[None]:
    """Replace the worker if a failure has poisoned its CUDA context."""
    try:
        yield
    except WorkerError:
        try:
            poisoned = worker.running and not worker.call(f"{_MODULE}:healthy")
        except WorkerError:
            poisoned = True
        if poisoned:
            worker.stop()
        raise
