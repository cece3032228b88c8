"""Runs in a worker: a program that ``torch.export`` has saved."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch.export.passes import move_to_device_pass

from parity.arrays import Tensors
from parity.frameworks.dataflow import Dataflow, Noted
from parity.frameworks.lowering import Names, Signature
from parity.frameworks.pytorch.archive import load_program
from parity.frameworks.pytorch.exporting import write
from parity.frameworks.pytorch.graph import Graph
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
        self.program, inputs, outputs = load_program(path)
        values = {node.name: node.meta.get("val") for node in self.program.graph.nodes}
        signature = self.program.graph_signature

        def described(specs: Any, paths: list[str]) -> dict[str, Any]:
            own = [spec.arg for spec in specs if spec.kind.name in ("USER_INPUT", "USER_OUTPUT")]
            found = (getattr(arg, "value", values.get(arg.name)) for arg in own)
            return dict(zip(paths, found, strict=True))

        self._arguments = described(signature.input_specs, inputs)
        self._results = described(signature.output_specs, [*map(output_name, outputs)])
        self.inputs = {n: v for n, v in self._arguments.items() if isinstance(v, torch.Tensor)}
        self.outputs = {n: v for n, v in self._results.items() if isinstance(v, torch.Tensor)}
        self._path, self._device = path, "cpu"

    @cached_property
    def _module(self) -> Any:
        return move_to_device_pass(self.program, self._device).module()

    def signature(self) -> Signature:
        """With the least, usual and largest value of each open size."""
        inputs = {}
        for name, value in self.inputs.items():
            opened = {_axis(size): self._ends(size) for size in value.shape if _is_open(size)}
            shape = [_axis(size) if _is_open(size) else int(size) for size in value.shape]
            inputs[name] = {"shape": shape, "dtype": dtype_name(value), "ranges": opened}
        return {"inputs": inputs, "outputs": [*self.outputs]}

    def _ends(self, size: Any) -> list[int]:
        allowed, usual = self.program.range_constraints.get(size.node.expr), size.node.hint or 2
        least = max(int(allowed.lower), 1) if allowed else usual
        most = int(allowed.upper) if allowed and allowed.upper.is_Integer else 2 * max(usual, least)
        return [least, min(max(int(usual), least), most), most]

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """The program has its shapes already."""

    def run(self, feeds: Tensors) -> Tensors:
        """Run its graph eagerly."""
        given = [
            to_tensor(feeds[name], value.dtype, self._device) if name in self.inputs else value
            for name, value in self._arguments.items()
        ]
        with inference(self._module):
            results = dict(zip(self._results, self._module(*given), strict=True))
        return {name: to_array(results[name]) for name in self.outputs}

    def inner(self, feeds: Tensors) -> list[Noted]:
        """Each node's result, placed by its module and followed by its stack trace."""
        graph = Graph(load_program(self._path)[0], self._device)
        specs = self.program.graph_signature.input_specs
        flow = Dataflow(spec.arg.name for spec in specs if spec.kind.name == "USER_INPUT")

        def look(node: Any, value: Any) -> None:
            reads = [read.name for read in node.all_input_nodes]
            if not (flow.is_live(reads) and isinstance(value, torch.Tensor | tuple | list)):
                return
            stack = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
            place = f"in {[*filter(None, stack[::-1]), 'the outermost module'][0]}"
            array = to_array(value) if isinstance(value, torch.Tensor) else None
            flow.note(node.name, reads, array, f"{place}\n{node.stack_trace or ''}")

        with inference(graph):
            given = [to_tensor(feeds[n], v.dtype, self._device) for n, v in self.inputs.items()]
            graph.watch(given, look)
        return flow.ending_in(dict(zip(self.outputs, graph.outputs, strict=True)))

    def use_gpu(self) -> None:
        """Move the weights, and the constants that the graph makes, to the GPU."""
        self._device = "cuda"
        vars(self).pop("_module", None)

    def device(self) -> str:
        """Where the inputs are put."""
        return "cpu" if self._device == "cpu" else "gpu"

    def save(self, folder: str) -> Names:
        """Copy the file."""
        shutil.copyfile(self._path, f"{folder}/model.pt2")
        return {"inputs": {n: n for n in self.inputs}, "outputs": {n: n for n in self.outputs}}

    def export(self, folder: str, opset: int | None) -> Names:
        """Write the program as it is, without tracing it again."""
        outputs = {name: name + "_out" * (name in self.inputs) for name in self.outputs}
        path = f"{folder}/model.onnx"
        write(self.program, (), [*self.inputs], [*outputs.values()], path, opset)
        return {"inputs": {name: name for name in self.inputs}, "outputs": outputs}


def _is_open(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def _axis(size: Any) -> str:
    """A multiple is written as a sum, which is how axes are tied to each other."""
    return re.sub(r"(\d+)\*(\w+)", lambda m: " + ".join([m[2]] * int(m[1])), str(size.node.expr))
