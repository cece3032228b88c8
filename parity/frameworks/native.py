"""The harness's side of a model that a framework has built in its worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from parity.arrays import Tensors
from parity.environments.pool import Environment, Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import WorkerError
from parity.frameworks.lowering import Plan
from parity.graph.weights import Weights
from parity.names import FrameworkName


@dataclass(frozen=True)
class Export:
    """An ONNX file, and the names that the exporter gave to the case's inputs and outputs."""

    path: Path
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]

    def feeds(self, tensors: Tensors) -> Tensors:
        """Rename the case's inputs for the ONNX graph."""
        return {self.inputs[name]: value for name, value in tensors.items()}

    def results(self, tensors: Tensors) -> Tensors:
        """Rename the ONNX graph's outputs for the case, leaving out any that is missing."""
        return {ours: tensors[theirs] for ours, theirs in self.outputs.items() if theirs in tensors}


def open_framework(pool: Pool, name: FrameworkName, spec: EnvironmentSpec | None) -> Environment:
    """The framework's environment, with the framework imported."""
    return pool.get(name, spec, f"parity.frameworks.{name}")


class Native:
    """A graph built from one framework's own ops."""

    def __init__(self, environment: Environment, plan: Plan, weights: Weights) -> None:
        factory = f"parity.frameworks.{plan['framework']}:Model"
        self._remote = environment.worker.create(factory, plan=plan, weights=weights)

    def run(self, feeds: Tensors) -> Tensors:
        """The framework's own result."""
        outputs: Tensors = self._remote.call("run", feeds=feeds)
        return outputs

    def export(self, folder: Path, opset: int | None) -> Export:
        """Save the model in ``folder``, and export it there with the framework's exporter."""
        try:
            names = self._remote.call("export", folder=str(folder), opset=opset)
        except WorkerError:
            self._remote.worker.stop()  # an exporter that gave up leaves global state behind
            raise
        return Export(folder / "model.onnx", names["inputs"], names["outputs"])

    def close(self) -> None:
        """Free the model."""
        self._remote.close()
