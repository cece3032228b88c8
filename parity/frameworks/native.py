"""The harness's side of a model that a framework has built in its worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parity.arrays import Shape, Tensors, widen
from parity.environments.pool import Environment, Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import WorkerError
from parity.frameworks.lowering import Names, Plan, Signature
from parity.graph.files import as_dtype
from parity.graph.resolve import TO_NCHW
from parity.graph.weights import Weights
from parity.registry import FRAMEWORKS

_Ends = tuple[Shape, Shape, Shape]


@dataclass(frozen=True)
class Export:
    """An ONNX file, and the names that the exporter gave to the case's inputs and outputs."""

    path: Path
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    turned: frozenset[str] = frozenset()
    """The NHWC inputs that it takes as NCHW."""
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """The inputs that it takes in another dtype."""

    def feeds(self, tensors: Tensors) -> Tensors:
        """Rename the case's inputs for the ONNX graph."""
        feeds = {}
        for name, value in tensors.items():
            value = value.transpose(TO_NCHW) if name in self.turned else value
            feeds[self.inputs[name]] = as_dtype(value, self.dtypes.get(name, value.dtype.name))
        return feeds

    def profile(self, ends: Mapping[str, _Ends]) -> dict[str, _Ends]:
        """The smallest, usual and largest shape of each input, for the ONNX graph."""

        def turn(name: str, shape: Shape) -> Shape:
            return tuple(shape[axis] for axis in TO_NCHW) if name in self.turned else shape

        return {
            self.inputs[name]: (turn(name, low), turn(name, usual), turn(name, high))
            for name, (low, usual, high) in ends.items()
        }

    def results(self, tensors: Tensors) -> Tensors:
        """Rename the ONNX graph's outputs for the case, leaving out any that is missing."""
        pairs = self.outputs.items()
        return {ours: widen(tensors[theirs]) for ours, theirs in pairs if theirs in tensors}


def open_framework(
    pool: Pool,
    name: str,
    spec: EnvironmentSpec | None,
    *,
    role: str | None = None,
    gpu: bool = False,
) -> Environment:
    """The environment of ``role``, by default the framework's own, with the framework imported."""
    return pool.get(role or name, spec, str(FRAMEWORKS[name].worker), gpu=gpu)


class Native:
    """A graph built from one framework's own ops."""

    def __init__(self, environment: Environment, plan: Plan, weights: Weights) -> None:
        self._framework = FRAMEWORKS[plan["framework"]]
        factory = f"{self._framework.worker}:Model"
        self._remote = environment.worker.create(factory, plan=plan, weights=weights)

    def run(self, feeds: Tensors) -> Tensors:
        """The framework's own result."""
        outputs: Tensors = self._remote.call("run", feeds=feeds)
        return outputs

    def call(self, method: str, /, **arguments: Any) -> Any:
        """Call another of the methods that this framework's models have."""
        return self._remote.call(method, **arguments)

    def use_gpu(self) -> None:
        """Compute on the GPU from now on."""
        self._remote.prepare("use_gpu")

    def device(self) -> str:
        """Where the latest result was computed."""
        return str(self._remote.call("device"))

    def save(self, folder: Path) -> Names:
        """Write the model in the framework's own format."""
        return dict(self._remote.call("save", folder=str(folder)))

    def export(self, folder: Path, opset: int | None) -> Export:
        """Save the model in ``folder``, and export it there with the framework's exporter."""
        try:
            names = self._remote.call("export", folder=str(folder), opset=opset)
        except WorkerError:
            if self._framework.restarts_after_failed_export:
                self._remote.worker.stop()
            raise
        return Export(folder / "model.onnx", names["inputs"], names["outputs"])

    def close(self) -> None:
        """Free the model."""
        self._remote.close()


class Saved(Native):
    """A model that a framework has loaded from its files. ``arguments`` are those of ``load``."""

    def __init__(self, environment: Environment, framework: str, **arguments: Any) -> None:
        self._framework = FRAMEWORKS[framework]
        self._remote = environment.worker.create(f"{self._framework.worker}:load", **arguments)

    def signature(self) -> Signature:
        """What the files say about inputs and outputs."""
        return dict(self._remote.call("signature"))

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """Tell the model which shapes will be checked."""
        self._remote.prepare("settle", inputs=inputs)
