"""Runs in a worker: a Paddle layer that is built from a plan."""

from __future__ import annotations

from typing import Any

import paddle

from parity.arrays import Tensors
from parity.frameworks.lowering import Names, Plan, Walk, evaluate
from parity.frameworks.paddle.lowerings import LOWERINGS
from parity.frameworks.paddle.saved import export, saved_files

ALIAS = "paddle"
PARAMETER = "self.{name}"


class _Layer(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk) -> None:
        super().__init__()
        keys: dict[str, dict[str, str]] = {}
        for index, (node, arrays) in enumerate(weights.items()):
            for name, value in arrays.items():
                zeros = paddle.nn.initializer.Constant()
                parameter = self.create_parameter(value.shape, default_initializer=zeros)
                parameter.set_value(value)
                keys.setdefault(node, {})[name] = f"node{index}_{name}"
                self.add_parameter(keys[node][name], parameter)

        def compute(tensors: Any) -> list[Any]:
            inputs = dict(zip(plan["inputs"], tensors, strict=True))
            parameters = {  # looked up anew, since tracing swaps them for static values
                node: {name: getattr(self, key) for name, key in own.items()}
                for node, own in keys.items()
            }
            return list(walk(plan, LOWERINGS, inputs, parameters).values())

        self.compute = paddle.jit.not_to_static(compute)  # traced, and not rewritten
        self.eval()

    def forward(self, tensors: Any) -> Any:
        return self.compute(tensors)


class Model:
    """A layer that runs eagerly, and is traced for export."""

    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk = evaluate) -> None:
        self._plan = plan
        self._layer = _Layer(plan, weights, walk)
        self.inputs = {name: f"input_{index}" for index, name in enumerate(plan["inputs"])}
        self.outputs = list(plan["outputs"])
        self._asked = self._seen = "cpu"

    def run(self, feeds: Tensors) -> Tensors:
        """Run the layer eagerly."""
        paddle.set_device(self._asked)
        try:
            with paddle.no_grad():
                results = self._layer.compute([paddle.to_tensor(feeds[n]) for n in self.inputs])
        finally:
            paddle.set_device("cpu")
        self._seen = "gpu" if results[0].place.is_gpu_place() else "cpu"
        return {name: r.numpy() for name, r in zip(self._plan["outputs"], results, strict=True)}

    def use_gpu(self) -> None:
        """Move the parameters to the GPU."""
        self._asked = "gpu"
        self._layer.to("gpu")

    def device(self) -> str:
        """Where the latest results lay."""
        return self._seen

    def save(self, folder: str) -> Names:
        """Trace the layer, and save its program."""
        signature = [
            paddle.static.InputSpec(entry["shape"], entry["dtype"], self.inputs[name])
            for name, entry in self._plan["inputs"].items()
        ]
        traced = paddle.jit.to_static(self._layer, input_spec=[signature], full_graph=True)
        paddle.jit.save(traced, f"{folder}/model")
        return {"inputs": self.inputs, "outputs": {name: name for name in self.outputs}}

    def export(self, folder: str, opset: int | None) -> Names:
        """Save the program, and export those files."""
        self.save(folder)
        outputs = export(saved_files(folder), folder, opset, self.outputs)
        return {"inputs": self.inputs, "outputs": outputs}
