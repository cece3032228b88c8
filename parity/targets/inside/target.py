"""The harness's side of TensorRT inside a framework."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import Any

from parity.arrays import Tensors, digest
from parity.documents.text import write_text
from parity.environments.kernels import missing_kernels
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker, WorkerError
from parity.errors import InputError, UnavailableError
from parity.frameworks.native import open_framework
from parity.registry import FRAMEWORKS, TargetSpec
from parity.targets.base import Engine, Inspection, Layer, Request, Runtime, Target
from parity.targets.coverage import Coverage
from parity.targets.tensorrt.build_log import BuildLog
from parity.targets.tensorrt.inspection import read_inspection

_LOG = "build.log"
_VALIDATED = {"tensorflow": ("2.14.",), "paddle": ("2.6.",), "pytorch": ("2.11.",)}


class Inside(Target):
    """One framework's own route to TensorRT. Its environment also gives the native result."""

    times_kernels = True

    def __init__(self, spec: TargetSpec, pool: Pool, chosen: EnvironmentSpec | None) -> None:
        framework = FRAMEWORKS[str(spec.framework)]
        no_gpu = UnavailableError(f"{spec.title} needs a GPU, and there is none")
        if pool.gpu is None and chosen is None and spec.preset is None:
            raise no_gpu  # before gigabytes are installed
        environment = open_framework(pool, framework.name, chosen, role=spec.name, gpu=True)
        super().__init__(spec, environment)
        self._worker, self._module = environment.worker, f"parity.targets.inside.{framework.name}"
        tensorrt = self._offered()
        if pool.gpu is None:
            raise no_gpu
        self.versions = {**environment.versions, "tensorrt": tensorrt}
        version = self.versions[framework.packages[0]]
        self.runtime = Runtime(
            package=framework.packages[0],
            version=version,
            device=pool.gpu.name,
            validated=version.startswith(_VALIDATED.get(framework.name, ())),
            tensorrt=tensorrt,
        )
        self.caveat = missing_kernels(environment, framework.name, pool.gpu)

    def _offered(self) -> str:
        """TensorRT's version. Raises UnsupportedError if this build of the framework has none."""
        return str(self._worker.call(f"{self._module}:tensorrt_version"))

    def _arguments(self, request: Request) -> dict[str, Any]:
        """Save the model, and say how to convert it."""
        return {
            "folder": str(request.folder),
            "names": request.native.save(request.folder),
            "precision": request.precision,
            "profile": dict(request.profile),
            "dtypes": dict(request.dtypes),
            "settings": request.builder.model_dump(mode="json"),
        }

    def build(self, request: Request) -> Partitioned:
        """Save the model in the framework's format, and have the framework convert those files."""
        batch = max(high[0] for _, _, high in request.profile.values() if high)
        if (request.builder.max_batch or batch) < batch:
            raise InputError(f"max_batch is {request.builder.max_batch}, but batches reach {batch}")
        arguments = self._arguments(request)
        self._worker.call(
            f"{self._module}:convert", calibration=[*request.calibration], **arguments
        )
        write_text(request.folder / _LOG, self._worker.printed())
        return Partitioned(self._worker, f"{self._module}:Converted", arguments)


class Partitioned(Engine):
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
        folder = Path(self._arguments["folder"])
        log = BuildLog((folder / _LOG).read_text("utf-8") if (folder / _LOG).exists() else "")
        reports = [*map(log.completed, found["reports"])]
        parts = [read_inspection(report, "") for report in reports]
        for index, report in enumerate(reports):
            write_text(folder / f"layers{index}.json", report)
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
