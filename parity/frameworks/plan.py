"""Turning a resolved graph into the plan from which a framework builds its model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from parity.arrays import Shape
from parity.frameworks.lowering import Plan
from parity.graph.ops import MatMul, Op, Slice, Where
from parity.graph.ops.base import Spec
from parity.graph.ops.windows import Windowed
from parity.graph.resolve import TO_NCHW, TO_NHWC, Graph, Step
from parity.graph.sizes import size_at, terms
from parity.graph.vary import Binding, example
from parity.registry import ORIGINS, FrameworkSpec


def make_plan(graph: Graph, framework: str, opened: Binding) -> Plan:
    """The graph in the framework's layout. Sizes named in ``opened`` are left open.

    ``opened`` gives each an example value, for exporters that trace shapes.

    A plan holds everything that a model depends on, apart from the weights' values. So two
    bindings with equal plans can share one model, one export and one engine.
    """
    writer = _Writer(graph, ORIGINS[framework])
    for step in graph.steps:
        writer.add(step)
    inputs = described_inputs(graph, opened)
    outputs = {name: writer.tensor(name, turned=False) for name in graph.outputs}
    return {
        "framework": framework,
        "inputs": inputs,
        "nodes": writer.nodes,
        "outputs": outputs,
        "dtypes": {name: graph.tensors[name].dtype for name in graph.outputs},
    }


def described_inputs(graph: Graph, opened: Binding) -> dict[str, Any]:
    """Each input's dtype, its shape with None for the open sizes, and an example shape."""
    inputs = {}
    for name, entry in graph.spec.inputs.items():
        sizes = zip(entry.shape, graph.tensors[name].shape, strict=True)
        shape = [written if opened.keys() & terms(written) else size for written, size in sizes]
        inputs[name] = {
            "shape": [size if isinstance(size, int) else None for size in shape],
            "example": [size_at(size, {**example(graph.spec.vary), **opened}) for size in shape],
            "dtype": entry.dtype,
        }
    return inputs


def _described(operands: Sequence[Spec]) -> dict[str, Any]:
    """What every lowering is told of its inputs: the first one's rank, and the dtypes."""
    return {"rank": len(operands[0].shape), "dtypes": [spec.dtype for spec in operands]}


def _fitted(op: Op, shapes: Sequence[Shape]) -> dict[str, Any]:
    """What a framework must be told of the sizes, if its ops do not adapt to them."""
    if isinstance(op, Slice):
        start, stop = op.bounds(shapes[0][op.axis])
        return {"start": start, "stop": stop}
    if isinstance(op, MatMul):
        return {"broadcasts": shapes[0][:-2] != shapes[1][:-2], "right_rank": len(shapes[1])}
    if isinstance(op, Where):
        return {"broadcasts": len(set(shapes)) > 1}
    return {}


class _Writer:
    """Adds a transpose only where an op needs a tensor in the layout that it is not in."""

    def __init__(self, graph: Graph, framework: FrameworkSpec) -> None:
        self._graph = graph
        self._framework = framework
        self._names = {(name, False): name for name in graph.spec.inputs}
        self.nodes: list[dict[str, Any]] = []

    def tensor(self, name: str, *, turned: bool) -> str:
        """The tensor in the case's layout, or if ``turned`` in the other one."""
        if (name, turned) not in self._names:
            to_nhwc = (self._graph.spec.layout == "NHWC") != turned
            self._names[name, turned] = f"_{len(self.nodes)}"
            self.nodes.append(
                {
                    "op": "transpose",
                    "name": self._names[name, turned],
                    "inputs": [self._names[name, not turned]],
                    "attributes": {
                        "order": list(TO_NHWC if to_nhwc else TO_NCHW),
                        **_described([self._graph.tensors[name]]),
                    },
                }
            )
        return self._names[name, turned]

    def add(self, step: Step) -> None:
        """Append one node."""
        op, node = step.op, step.node
        turned = all(len(spec.shape) == 4 for spec in step.operands) and (
            (op.layout == "channels" and self._graph.spec.layout != self._framework.layout)
            or (op.layout == "pointwise" and any((n, True) in self._names for n in node.inputs))
        )
        attributes = dict(op) | _described(step.operands)
        if not self._framework.adapts_to_sizes:
            attributes |= _fitted(op, [spec.shape for spec in step.operands])
        if isinstance(op, Windowed) and not self._framework.has_same_padding:
            attributes |= op.spelled_out(step.operands[0].shape[2:])
        if step.weights and op.layout == "channels":
            attributes["channels"] = step.operands[0].shape[1]
        inputs = [self.tensor(name, turned=turned) for name in node.inputs]
        self._names[node.name, turned] = node.name
        self.nodes.append(
            {
                "op": op.op,
                "name": node.name,
                "inputs": inputs,
                "attributes": attributes,
                "weights": {name: spec.shape for name, spec in step.weights.items()},
            }
        )
