"""The harness's side of TF-TRT, Paddle-TRT and MXNet-TRT."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parity.arrays import Tensors, digest
from parity.environments.kernels import missing_kernels
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker, WorkerError
from parity.errors import InputError, UnavailableError, UnsupportedError
from parity.frameworks.native import open_framework
from parity.names import FED_BY, OFFERED, Precision, TargetName
from parity.targets.base import Inspection, Layer, Runtime
from parity.targets.coverage import Coverage
from parity.targets.embedded import Conversion, EmbeddedTarget
from parity.targets.tensorrt.inspection import read_inspection


@dataclass(frozen=True)
class _Kind:
    title: str
    package: str
    validated: tuple[str, ...]


_KINDS: dict[TargetName, _Kind] = {
    "tftrt": _Kind("TF-TRT", "tensorflow", ("2.14.",)),
    "paddle-trt": _Kind("Paddle-TRT", "paddlepaddle", ("2.6.",)),
    "mxnet-trt": _Kind("MXNet-TRT", "mxnet", ()),
}


class Inside(EmbeddedTarget):
    """One framework's own route to TensorRT. Its environment also gives the native result."""

    times_kernels = True

    def __init__(self, name: TargetName, pool: Pool, spec: EnvironmentSpec | None) -> None:
        self._kind = kind = _KINDS[name]
        self._precisions = OFFERED[name]
        no_gpu = UnavailableError(f"{kind.title} needs a GPU, and there is none")
        if pool.gpu is None and spec is None and name != "mxnet-trt":
            raise no_gpu  # before gigabytes are installed
        environment = open_framework(pool, FED_BY[name], spec, role=name, gpu=True)
        self._worker, self._module = environment.worker, f"parity.targets.inside.{FED_BY[name]}"
        tensorrt = self._offered()
        if pool.gpu is None:
            raise no_gpu
        self.versions = {**environment.versions, "tensorrt": tensorrt}
        version = self.versions[kind.package]
        self.runtime = Runtime(
            package=kind.package,
            version=version,
            device=pool.gpu.name,
            validated=version.startswith(kind.validated),
            tensorrt=tensorrt,
        )
        self.caveat = missing_kernels(environment, FED_BY[name], pool.gpu)

    def _offered(self) -> str:
        """TensorRT's version. Raises UnsupportedError if this build of the framework has none."""
        return str(self._worker.call(f"{self._module}:tensorrt_version"))

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Refuse the precisions that the framework has no setting for."""
        if precision not in self._precisions:
            offered = ", ".join(self._precisions)
            raise UnsupportedError(f"{self._kind.title} has {offered}, but no {precision}")

    def convert(self, request: Conversion) -> Partitioned:
        """Save the model in the framework's format, and have the framework convert those files."""
        batch = max(high[0] for _, _, high in request.profile.values() if high)
        if (request.builder.max_batch or batch) < batch:
            raise InputError(f"max_batch is {request.builder.max_batch}, but batches reach {batch}")
        floats = any("float" in dtype for dtype in request.dtypes.values())
        calibrated = request.precision == "int8" and floats
        names = request.model.save(request.folder)
        arguments = {
            "folder": str(request.folder),
            "names": names,
            "precision": request.precision,
            "profile": dict(request.profile),
            "dtypes": dict(request.dtypes),
            "settings": request.builder.model_dump(mode="json"),
        }
        samples = list(request.samples()) if calibrated else []
        self._worker.call(f"{self._module}:convert", calibration=samples, **arguments)
        return Partitioned(self._worker, f"{self._module}:Converted", arguments)


class Partitioned:
    """A converted model, which the framework loads from its files."""

    def __init__(self, worker: Worker, factory: str, arguments: dict[str, Any]) -> None:
        self._worker, self._factory, self._arguments = worker, factory, arguments
        self._remote: Remote = worker.create(factory, **arguments)

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        try:
            return dict(self._remote.call("run", feeds=feeds))
        except WorkerError:
            self._worker.stop()  # a framework's CUDA state does not recover
            raise

    def inspect(self) -> Inspection:
        """The partition, and the layers of those engines that TensorRT's inspector can read."""
        found = self._remote.call("describe")
        parts = [read_inspection(report, "") for report in found["reports"]]
        for index, report in enumerate(found["reports"]):
            Path(self._arguments["folder"], f"layers{index}.json").write_text(report, "utf-8")
        layers = [layer for part in parts for layer in part.layers]
        return Inspection(
            layers or [Layer("engines", frozenset(), product=None)],
            kernels=digest([part.kernels for part in parts] or uuid.uuid4().hex),
            coverage=Coverage.model_validate(found["coverage"]),
        )

    def reloaded(self) -> Partitioned | None:
        """The model as a later process gets it from the framework's cache, where it keeps one."""
        if not self._remote.call("caches"):
            return None
        return Partitioned(self._worker, self._factory, self._arguments | {"cached": True})

    def close(self) -> None:
        """Free the model."""
        self._remote.close()
