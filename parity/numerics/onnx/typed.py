"""Rewriting a float32 graph in fp16 or bf16, for runtimes that take precision from types."""

from __future__ import annotations

from collections.abc import Collection

from onnx import NodeProto, TensorProto, helper, numpy_helper

from parity.formats import saturated
from parity.numerics.onnx.conversions import NARROW
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import MEASURES
from parity.numerics.onnx.network import (
    Network,
    attribute,
    element_type,
    is_data,
    node_name,
    reads,
    subgraphs,
)
from parity.precisions import Precision

_FLOAT32_ONLY = frozenset({"NonMaxSuppression", "Range"})


def retype(source: Interpreter, precision: Precision, keep: Collection[str] = ()) -> Network:
    """Make every node that computes on the inputs work in ``precision``.

    Inputs and outputs stay float32, as do shape arithmetic, the bodies of control flow, and the
    nodes named in ``keep``.
    """
    writer = _Writer(source, precision)
    for node in source.network.nodes:
        writer.add(node, keep=node_name(node) in keep)
    for name in source.network.outputs:
        writer.wide(name)
    return source.network.rebuilt(writer.nodes, writer.weights).pruned()


def stays_wide(node: NodeProto) -> bool:
    """Whether the node is left in float32 although nobody asked for that."""
    return node.op_type in _FLOAT32_ONLY or bool(subgraphs(node))


class _Writer:
    def __init__(self, source: Interpreter, precision: Precision) -> None:
        self._network = source.network
        self._constants = source.constants
        self._precision = precision
        self._type = element_type(precision)
        self._narrow: dict[str, str] = {}
        self._narrow_only: set[str] = set()
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []

    def _is_float(self, name: str) -> bool:
        return self._network.types.get(name) == TensorProto.FLOAT

    def add(self, original: NodeProto, *, keep: bool) -> None:
        node = NodeProto()
        node.CopyFrom(original)
        keep |= stays_wide(node)
        if node.op_type in MEASURES:
            node.input[0] = self._narrow.get(node.input[0], node.input[0])
        elif keep or not self._network.is_live(node):
            for name in reads(node):
                self.wide(name)
        else:
            self._convert(node)
        self.nodes.append(node)

    def _convert(self, node: NodeProto) -> None:
        narrowed = False
        for index, name in enumerate(node.input):
            if self._is_float(name) and (is_data(node, index) or node.op_type == "Pow"):
                node.input[index], narrowed = self.narrow(name), True
            else:
                self.wide(name)
        if node.op_type == "Cast" and attribute(node, "to", 0) == TensorProto.FLOAT:
            next(entry for entry in node.attribute if entry.name == "to").i = self._type
            narrowed = True
        for index, name in enumerate(node.output):
            if narrowed and self._is_float(name):
                node.output[index] = self._narrow[name] = f"{name}/{self._precision}"
                self._narrow_only.add(name)

    def narrow(self, name: str) -> str:
        """The name of the tensor in the narrow type, which is made if need be."""
        if name not in self._narrow:
            self._narrow[name] = narrow = f"{name}/{self._precision}"
            if name in self._constants:
                held = saturated(self._constants[name], NARROW[self._type].largest)
                values = held.astype(helper.tensor_dtype_to_np_dtype(self._type))
                self.weights.append(numpy_helper.from_array(values, narrow))
            else:
                self.nodes.append(helper.make_node("Cast", [name], [narrow], narrow, to=self._type))
        return self._narrow[name]

    def wide(self, name: str) -> None:
        """See to it that the tensor exists under its own name and type."""
        if name in self._narrow_only:
            self._narrow_only.remove(name)
            self.nodes.append(
                helper.make_node(
                    "Cast", [self._narrow[name]], [name], f"{name}/fp32", to=TensorProto.FLOAT
                )
            )
