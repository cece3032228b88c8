"""The harness's side of ONNX Runtime."""

from __future__ import annotations

from pathlib import Path

from parity.arrays import Tensors
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote
from parity.errors import UnsupportedError
from parity.names import Precision
from parity.targets.base import Inspection, Layer, Request, Runtime

_MODULE = "parity.targets.onnxruntime.worker"
_VALIDATED = ("1.32.",)


class OnnxRuntime:
    """ONNX Runtime's CPU provider."""

    ignores_tf32_flag = False
    times_kernels = False

    def __init__(self, pool: Pool, spec: EnvironmentSpec | None) -> None:
        environment = pool.get("onnxruntime", spec, _MODULE)
        self.environment = environment
        self._worker = environment.worker
        self.versions = environment.versions
        version = self.versions["onnxruntime"]
        self.runtime = Runtime(
            package="onnxruntime",
            version=version,
            device="cpu",
            validated=version.startswith(_VALIDATED),
        )

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Refuse all but fp32."""
        if precision != "fp32":
            raise UnsupportedError(
                "ONNX Runtime's CPU provider is checked at fp32 only: at other precisions it "
                "computes in fp32 wherever it lacks a kernel, and does not say so"
            )

    def needs_types(self, precision: Precision) -> bool:
        """It has no precision flags."""
        return True

    def build(self, request: Request) -> Session:
        """Load the request's model."""
        return self.load(request.onnx)

    def load(self, path: Path) -> Session:
        """Load a model."""
        return Session(self._worker.create(f"{_MODULE}:Session", model=str(path)))


class Session:
    """A loaded model."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        outputs: Tensors = self._remote.call("run", feeds=feeds)
        return outputs

    def inspect(self) -> Inspection:
        """The provider does not describe its kernels, so the error's size has to tell."""
        return Inspection([Layer("graph", frozenset(), product=None)])

    def reloaded(self) -> None:
        """A session has no saved form."""

    def close(self) -> None:
        """Free the session."""
        self._remote.close()
