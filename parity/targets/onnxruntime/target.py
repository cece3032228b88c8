"""The harness's side of ONNX Runtime."""

from __future__ import annotations

from parity.arrays import Tensors
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, WorkerError
from parity.errors import UnsupportedError
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.opsets import TOO_NEW, oldest_opsets
from parity.precisions import Precision
from parity.registry import TargetSpec
from parity.targets.base import Engine, Request, Runtime, Target

_MODULE = "parity.targets.onnxruntime.worker"
_VALIDATED = ("1.32.",)


class OnnxRuntime(Target):
    """ONNX Runtime's CPU provider."""

    def __init__(self, spec: TargetSpec, pool: Pool, chosen: EnvironmentSpec | None) -> None:
        super().__init__(spec, pool.get(spec.name, chosen, _MODULE))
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

    def build(self, request: Request) -> Session:
        """Load the request's model, under an older opset that means the same if need be."""
        worker = self.environment.worker
        try:
            return Session(worker.create(f"{_MODULE}:Session", model=str(request.onnx)))
        except WorkerError as error:
            if request.precision != "fp32":  # then it is there only to check the export
                raise UnsupportedError(
                    f"ONNX Runtime cannot run this {request.precision} graph on the CPU"
                ) from None
            if TOO_NEW not in str(error):
                raise
        network = Network.load(request.onnx)
        opsets = oldest_opsets(network.model, network.nodes)
        network.model.ClearField("opset_import")
        network.model.opset_import.extend(opsets)
        network.save(path := request.folder / "older.onnx")
        return Session(worker.create(f"{_MODULE}:Session", model=str(path)))


class Session(Engine):
    """A loaded model."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        outputs: Tensors = self._remote.call("run", feeds=feeds)
        return outputs

    def close(self) -> None:
        """Free the session."""
        self._remote.close()
