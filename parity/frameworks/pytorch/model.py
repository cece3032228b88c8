"""Runs in a worker: a PyTorch module that is built from a plan."""

from __future__ import annotations

from typing import Any

import torch

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import Names, Plan, Walk, evaluate
from parity.frameworks.pytorch.exporting import export, save
from parity.frameworks.pytorch.lowerings import LOWERINGS
from parity.frameworks.pytorch.tensors import inference, to_array, to_tensor

ALIAS = "torch"
PARAMETER = "self.{name}"


class _Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk) -> None:
        super().__init__()
        self._plan, self._walk = plan, walk
        self._keys: dict[str, dict[str, str]] = {}
        for index, (node, arrays) in enumerate(weights.items()):
            for name, value in arrays.items():
                self._keys.setdefault(node, {})[name] = f"node{index}_{name}"
                self.register_buffer(self._keys[node][name], to_tensor(value))
        self.eval()

    def forward(self, tensors: Any) -> Any:
        inputs = dict(zip(self._plan["inputs"], tensors, strict=True))
        weights = {  # looked up anew, since tracing swaps them
            node: {name: getattr(self, key) for name, key in own.items()}
            for node, own in self._keys.items()
        }
        return list(self._walk(self._plan, LOWERINGS, inputs, weights).values())


class Model:
    """A module that runs eagerly, and is traced for export."""

    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk = evaluate) -> None:
        self._plan, self._module, self._device = plan, _Module(plan, weights, walk), "cpu"

    def run(self, feeds: Tensors) -> Tensors:
        """Run the module eagerly."""
        given = [to_tensor(feeds[name], device=self._device) for name in self._plan["inputs"]]
        with inference(self._module):
            return dict(zip(self._plan["outputs"], map(to_array, self._module(given)), strict=True))

    def use_gpu(self) -> None:
        """Move the weights to the GPU."""
        self._device = "cuda"
        self._module.cuda()

    def device(self) -> str:
        """Where the inputs are put."""
        return "cpu" if self._device == "cpu" else "gpu"

    def save(self, folder: str) -> Names:
        """Trace the module, and save that program."""
        return save(self._module, self._plan["inputs"], [*self._plan["outputs"]], folder)

    def export(self, folder: str, opset: int | None) -> Names:
        """Trace the module, and write it."""
        plan, path = self._plan, f"{folder}/model.onnx"
        names = {
            side: {name: f"{side[:-1]}_{index}" for index, name in enumerate(plan[side])}
            for side in ("inputs", "outputs")
        }
        inputs = {names["inputs"][name]: entry for name, entry in plan["inputs"].items()}
        outputs = [*names["outputs"].values()]
        try:
            export(self._module, inputs, outputs, path, opset, plan.get("exporter", "dynamo"))
        except ValueError as error:
            if "tracing inferred a static shape" not in str(error):
                raise
            raise UnsupportedError(
                "PyTorch's tracing fixes a size that the case leaves open"
            ) from None
        return names
