"""The harness's side of Torch-TensorRT, whose engines can also show their inner tensors."""

from __future__ import annotations

from typing import Any

from parity.arrays import Tensors
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Remote, Worker, WorkerError
from parity.errors import InputError, UnsupportedError
from parity.registry import TargetSpec
from parity.targets.base import Request
from parity.targets.inside.target import Inside, Partitioned

_MODULE = "parity.targets.inside.pytorch"


class TorchTensorRT(Inside):
    """It compiles the program that ``torch.export`` makes of the model."""

    def __init__(self, spec: TargetSpec, pool: Pool, chosen: EnvironmentSpec | None) -> None:
        super().__init__(spec, pool, chosen)
        if not self.runtime.tensorrt:
            raise UnsupportedError(f"PyTorch {self.versions['torch']} cannot use this GPU")
        self.ignores_tf32_flag = "torch-tensorrt-rtx" in self.versions
        self.times_kernels = not self.ignores_tf32_flag

    def build(self, request: Request) -> Compiled:
        """One op is enough for an engine, unless ``min_nodes`` is stated."""
        if request.builder.max_batch:
            raise InputError("Torch-TensorRT has no implicit batch, so it takes no max_batch")
        arguments = self._arguments(request)
        if "min_nodes" not in request.builder.model_fields_set:
            arguments["settings"]["min_nodes"] = 1
        return Compiled(self._worker, f"{_MODULE}:Converted", arguments)


class Compiled(Partitioned):
    """A second module is compiled for the inner tensors, when they are first asked for."""

    def __init__(self, worker: Worker, factory: str, arguments: dict[str, Any]) -> None:
        super().__init__(worker, factory, arguments)
        self._pairing: Remote | None = None
        self._exposed: Partitioned | str | None = None
        self._nodes: dict[str, str] = {}

    def inner(self, feeds: Tensors, wanted: Tensors) -> tuple[Tensors, Tensors]:
        """The outputs, and the engine's values for as many as it has of the ``wanted`` tensors.

        Those hold the right values for these inputs, by which they are found in the program.
        Two nodes may agree on some inputs only, so that is done for every input.
        """
        self._pairing = self._pairing or self._worker.create(
            f"{_MODULE}:Pairing", **self._arguments
        )
        paired = self._pairing.call("nodes", feeds=feeds, wanted=wanted)
        if self._exposed is None and paired:
            self._nodes = {nodes[0]: name for name, nodes in reversed(paired.items())}
            try:
                arguments = self._arguments | {"exposed": [*self._nodes]}
                self._exposed = Partitioned(self._worker, self._factory, arguments)
            except WorkerError as error:
                self._exposed = f"the engine that exposes them fails: {error}"
        if not isinstance(self._exposed, Partitioned):
            raise UnsupportedError(self._exposed or "the program has none of the export's tensors")
        outputs = self._exposed.run(feeds)
        inner = {name: outputs.pop(f"/{node}") for node, name in self._nodes.items()}
        right = (name for node, name in self._nodes.items() if node in paired.get(name, ()))
        return outputs, {name: inner[name] for name in right}

    def close(self) -> None:
        """Free the modules."""
        super().close()
        for part in (self._pairing, self._exposed):
            if isinstance(part, Remote | Partitioned):
                part.close()
