"""Runs in a worker: a saved program's graph as a module, in any float type and on any device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.node import map_aggregate

_NARROW = (torch.float16, torch.bfloat16)
_FLOAT_END = 1e38  # beyond it lies only finfo's min or max, which stands for the end of the type


class Graph(torch.nn.Module):  # type: ignore[misc]
    """Takes the program's tensors, and returns its tensors and then the ``exposed`` nodes' values.

    With ``half``, a float32 program becomes float16 throughout. The program is changed.
    """

    def __init__(
        self, program: Any, device: Any, *, half: bool = False, exposed: Sequence[str] = ()
    ) -> None:
        super().__init__()
        signature, held = program.graph_signature, {**program.state_dict, **program.constants}
        values = {node.name: node.meta.get("val") for node in program.graph.nodes}
        typed = any(getattr(value, "dtype", None) in _NARROW for value in values.values())
        self._device, self._half = torch.device(device), half and not typed
        self._specs, self._exposed = signature.input_specs, exposed
        self.outputs = [
            spec.arg.name
            for spec in signature.output_specs
            if spec.kind.name == "USER_OUTPUT"
            and isinstance(values.get(spec.arg.name), torch.Tensor)
        ]
        self._held = (program.graph_module,)  # as a submodule, its own would be listed in traces
        for spec in self._specs:
            if spec.kind.name != "USER_INPUT":
                self.register_buffer(spec.arg.name, self.adapted(held[spec.target].detach()))
        for part in program.graph_module.modules():
            for node in [*part.graph.nodes]:
                if node.target is torch.ops.aten._assert_tensor_metadata.default:
                    part.graph.erase_node(node)
                elif node.op == "call_function":
                    node.args, node.kwargs = map_aggregate((node.args, node.kwargs), self.adapted)
            part.recompile()
        self.training = False

    def adapted(self, value: Any) -> Any:
        """A tensor, or an argument of an op, as this graph takes it."""
        end = torch.finfo(torch.float16).max
        if isinstance(value, torch.device):
            return self._device
        if isinstance(value, torch.Tensor):
            if self._half and value.dtype == torch.float32:
                ends = value.isfinite() & (value.abs() > _FLOAT_END)
                value = torch.where(ends, value.sign() * end, value).half()
            return value.to(self._device)
        if self._half and isinstance(value, float) and _FLOAT_END < abs(value) < float("inf"):
            return end if value > 0 else -end
        return torch.float16 if self._half and value is torch.float32 else value

    def watch(self, tensors: Sequence[Any], look: Callable[[Any, Any], None]) -> None:
        """Run the graph, and call ``look`` with each node and its value."""

        class Watching(torch.fx.Interpreter):  # type: ignore[misc]
            def run_node(self, node: Any) -> Any:
                look(node, value := super().run_node(node))
                return value

        given = iter(tensors)

        def operand(spec: Any) -> Any:
            if spec.kind.name != "USER_INPUT":
                return getattr(self, spec.arg.name)
            return spec.arg.value if hasattr(spec.arg, "value") else next(given)

        Watching(self._held[0]).run(*map(operand, self._specs), enable_io_processing=False)

    def forward(self, *tensors: Any) -> Any:
        names, found = [*self.outputs, *self._exposed], {}

        def keep(node: Any, value: Any) -> None:
            if node.name in names:
                found[node.name] = value

        self.watch(tensors, keep)
        return tuple(found[name] for name in names)
