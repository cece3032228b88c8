"""Runs in a worker: a program that ``torch.export`` has saved."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import torch

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import Names, Signature
from parity.frameworks.pytorch.archive import load_program
from parity.frameworks.pytorch.exporting import write
from parity.frameworks.pytorch.tensors import (
    dtype_name,
    inference,
    output_name,
    to_array,
    to_tensor,
)


class Program:
    """Its open sizes and their ranges are those that it was exported with."""

    def __init__(self, path: str) -> None:
        self._program, inputs, outputs = load_program(path)
        values = {node.name: node.meta.get("val") for node in self._program.graph.nodes}
        signature = self._program.graph_signature

        def described(specs: Any, paths: list[str]) -> dict[str, Any]:
            own = [spec.arg for spec in specs if spec.kind.name in ("USER_INPUT", "USER_OUTPUT")]
            found = (getattr(arg, "value", values.get(arg.name)) for arg in own)
            return dict(zip(paths, found, strict=True))

        self._arguments = described(signature.input_specs, inputs)
        self._results = described(signature.output_specs, [*map(output_name, outputs)])
        self._inputs = {n: v for n, v in self._arguments.items() if isinstance(v, torch.Tensor)}
        self._outputs = [n for n, v in self._results.items() if isinstance(v, torch.Tensor)]
        self._module, self._device = self._program.module(), "cpu"

    def signature(self) -> Signature:
        """With the least, usual and largest value of each open size."""
        inputs = {}
        for name, value in self._inputs.items():
            opened = {_axis(size): self._ends(size) for size in value.shape if _is_open(size)}
            shape = [_axis(size) if _is_open(size) else int(size) for size in value.shape]
            inputs[name] = {"shape": shape, "dtype": dtype_name(value), "ranges": opened}
        return {"inputs": inputs, "outputs": self._outputs}

    def _ends(self, size: Any) -> list[int]:
        allowed, usual = self._program.range_constraints.get(size.node.expr), size.node.hint or 2
        least = max(int(allowed.lower), 1) if allowed else usual
        most = int(allowed.upper) if allowed and allowed.upper.is_Integer else 2 * max(usual, least)
        return [least, min(max(int(usual), least), most), most]

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """The program has its shapes already."""

    def run(self, feeds: Tensors) -> Tensors:
        """Run its graph eagerly."""
        given = [
            to_tensor(feeds[name], value.dtype, self._device) if name in self._inputs else value
            for name, value in self._arguments.items()
        ]
        with inference(self._module):
            results = dict(zip(self._results, self._module(*given), strict=True))
        return {name: to_array(results[name]) for name in self._outputs}

    def use_gpu(self) -> None:
        """Move the weights, and the constants that the graph makes, to the GPU."""
        from torch.export.passes import move_to_device_pass

        self._program = move_to_device_pass(self._program, "cuda")
        self._module, self._device = self._program.module(), "cuda"

    def device(self) -> str:
        """Where the inputs are put."""
        return "cpu" if self._device == "cpu" else "gpu"

    def save(self, folder: str) -> Names:
        """No target takes PyTorch's own format."""
        raise UnsupportedError("a PyTorch program is not saved again")

    def export(self, folder: str, opset: int | None) -> Names:
        """Write the program as it is, without tracing it again."""
        outputs = {name: name + "_out" * (name in self._inputs) for name in self._outputs}
        path = f"{folder}/model.onnx"
        write(self._program, (), [*self._inputs], [*outputs.values()], path, opset)
        return {"inputs": {name: name for name in self._inputs}, "outputs": outputs}


def _is_open(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def _axis(size: Any) -> str:
    """A multiple is written as a sum, which is how axes are tied to each other."""
    return re.sub(r"(\d+)\*(\w+)", lambda m: " + ".join([m[2]] * int(m[1])), str(size.node.expr))
