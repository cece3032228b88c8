"""The harness's side of LiteRT."""

from __future__ import annotations

from pathlib import Path

from parity.arrays import Tensors
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker
from parity.errors import UnsupportedError
from parity.frameworks.lowering import Names
from parity.names import OFFERED, Precision, choose
from parity.targets.base import Inspection, Layer, Runtime
from parity.targets.embedded import Conversion, EmbeddedTarget

_MODULE = "parity.targets.litert.worker"
_PACKAGE = "ai-edge-litert"
_VALIDATED = ("2.4.",)


class LiteRT(EmbeddedTarget):
    """LiteRT's interpreter on the CPU, with its default delegate."""

    def __init__(self, pool: Pool, spec: EnvironmentSpec | None) -> None:
        environment = pool.get("litert", spec, _MODULE)
        self._worker = environment.worker
        self.versions = environment.versions
        version = self.versions[_PACKAGE]
        self.runtime = Runtime(
            package=_PACKAGE,
            version=version,
            device="cpu",
            validated=version.startswith(_VALIDATED),
        )

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Refuse all but float and full-integer form."""
        if precision not in OFFERED["litert"]:
            raise UnsupportedError(f"LiteRT computes in fp32 or int8 on the CPU, not {precision}")

    def convert(self, request: Conversion) -> LiteEngine:
        """Freeze the graph, and convert that file. Integer inputs need no calibration."""
        floats = "float32" in request.dtypes.values()
        batches = [*request.samples()] if request.precision == "int8" and floats else []
        names = request.model.call("to_tflite", folder=str(request.folder), calibration=batches)
        return LiteEngine(self._worker, request.folder / "model.tflite", names)


class LiteEngine:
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

    def reloaded(self) -> None:
        """It was read from its file to begin with."""

    def close(self) -> None:
        """Free the interpreter."""
        if self._remote is not None:
            self._remote.close()
