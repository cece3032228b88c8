"""The harness's side of LiteRT."""

from __future__ import annotations

from pathlib import Path

from parity.arrays import Tensors
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker
from parity.frameworks.lowering import Names
from parity.names import choose
from parity.precisions import Precision
from parity.registry import TargetSpec
from parity.targets.base import Engine, Inspection, Layer, Request, Runtime, Target

_MODULE = "parity.targets.litert.worker"
_PACKAGE = "ai-edge-litert"
_VALIDATED = ("2.4.",)


class LiteRT(Target):
    """LiteRT's interpreter on the CPU, with its default delegate."""

    def __init__(self, spec: TargetSpec, pool: Pool, chosen: EnvironmentSpec | None) -> None:
        super().__init__(spec, pool.get(spec.name, chosen, _MODULE))
        version = self.versions[_PACKAGE]
        self.runtime = Runtime(
            package=_PACKAGE,
            version=version,
            device="cpu",
            validated=version.startswith(_VALIDATED),
        )

    def build(self, request: Request) -> LiteEngine:
        """Have TensorFlow freeze the graph and convert that file."""
        folder, batches = request.folder, [*request.calibration]
        names = request.native.call("to_tflite", folder=str(folder), calibration=batches)
        return LiteEngine(self.environment.worker, folder / "model.tflite", names)


class LiteEngine(Engine):
    """A TFLite file, which is loaded when it is first used."""

    def __init__(self, worker: Worker, path: Path, names: Names) -> None:
        self._worker, self._path, self._names = worker, path, names
        self._remote: Remote | None = None

    def _loaded(self) -> Remote:
        if self._remote is None:
            factory = f"{_MODULE}:Session"
            self._remote = self._worker.create(factory, path=str(self._path), names=self._names)
        return self._remote

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        outputs: Tensors = self._loaded().call("run", feeds=feeds)
        return outputs

    def inspect(self) -> Inspection:
        """The file states the type of every tensor."""
        held = self._loaded().call("precisions")
        precisions = frozenset[Precision](choose("precision", p, ("fp32", "int8")) for p in held)
        return Inspection([Layer("graph", precisions, product=None)])

    def close(self) -> None:
        """Free the interpreter."""
        if self._remote is not None:
            self._remote.close()
