"""Cutting a graph into parts that can be built and run alone. Names are kept."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

from parity.arrays import Shape, Tensors
from parity.errors import UnsupportedError
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands
from parity.numerics.onnx.kinds import FIRST_SIZE, MEASURES
from parity.numerics.onnx.network import Network, reads, writes


@dataclass(frozen=True)
class Part:
    """Some of a graph's layers as a graph of their own, with the inputs that they really get."""

    graph: Interpreter
    feeds: Tensors


class Cutter:
    """One graph on one set of inputs. A layer is a node that works on the inputs' values."""

    def __init__(self, source: Interpreter, feeds: Tensors) -> None:
        self.source, self._feeds = source, feeds
        self._network = network = source.network
        self._nodes = _in_file_order(network)
        self.layers = [node for node in self._nodes if network.is_live(node)]
        self.positions = {name: i for i, node in enumerate(self.layers) for name in node.output}
        self._sizes: set[str] = set()
        for node in self._nodes:
            measured = node.op_type in MEASURES or self._sizes.intersection(reads(node))
            if measured and not network.is_live(node):
                self._sizes.update(node.output)
        self.shapes: dict[str, Shape] = {name: value.shape for name, value in feeds.items()}
        self.types = {name: kind for name, kind in network.types.items() if kind}
        source.run(feeds, self._survey)

    def _survey(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        results = compute(operands)
        for name, value in zip(writes(node), results, strict=True):
            if isinstance(value, np.ndarray):
                self.shapes[name] = value.shape
                self.types.setdefault(name, helper.np_dtype_to_tensor_dtype(value.dtype))
        return results

    def written(self, layers: Iterable[int]) -> list[str]:
        """The tensors that these layers compute."""
        return [name for i in layers for name in self.layers[i].output if name in self.shapes]

    def leading_to(self, tensors: Iterable[str]) -> list[int]:
        """The layers whose values these tensors depend on, in order."""
        needed, found = set(tensors), []
        for index in reversed(range(len(self.layers))):
            if needed.intersection(self.layers[index].output):
                needed.update(reads(self.layers[index]))
                found.append(index)
        return found[::-1]

    def cut(self, layers: Sequence[int], *, static: bool, expose: Collection[str] = ()) -> Part:
        """These layers. Every tensor that the rest of the graph needs from them is an output.

        A ``static`` part is for the present shapes alone, so its shape arithmetic is frozen. Any
        other has to start at the graph's inputs, which it keeps as they were declared.
        """
        own = [self.layers[index] for index in layers]
        inside = {name for node in own for name in writes(node)}
        others = (node for node in self._nodes if inside.isdisjoint(node.output))
        wanted = {*self._network.outputs, *expose}
        wanted.update(
            name for node in others if self._network.is_live(node) for name in reads(node)
        )
        read = {name for node in own for name in reads(node)}
        wanted.update(name for node in own if read.isdisjoint(node.output) for name in node.output)
        outputs = [name for name in self.written(layers) if name in wanted]

        frozen = set()
        if static:
            sizes = (node.input[FIRST_SIZE.get(node.op_type, len(node.input)) :] for node in own)
            frozen = self._sizes | (self._network.live.intersection(set().union(*sizes)) - inside)
        nodes, needed = [], set(outputs)
        for node in reversed(self._nodes):
            available = not (self._network.is_live(node) and inside.isdisjoint(node.output))
            if available and needed.intersection(node.output) - frozen:
                nodes.append(node)
                needed.update(reads(node))
        frozen &= needed
        inputs = sorted((needed & self._network.live) - inside - frozen)
        if not outputs or not inputs or not self.shapes.keys() >= {*inputs}:
            raise UnsupportedError("the graph cannot be cut there into tensors in and tensors out")
        values = self._values([*inputs, *sorted(frozen)])

        whole = self._network.model
        model = onnx.ModelProto(ir_version=max(whole.ir_version, 4))
        model.opset_import.extend(whole.opset_import)
        model.functions.extend(whole.functions)
        graph = model.graph
        graph.name = whole.graph.name or "part"
        graph.node.extend(reversed(nodes))
        for name in inputs:
            graph.input.append(self._declared(name, True) if static else self._network.inputs[name])
        graph.output.extend(self._declared(name, static) for name in outputs)
        for entry in whole.graph.initializer:
            if entry.name in needed:
                graph.initializer.add().CopyFrom(entry)
        graph.initializer.extend(numpy_helper.from_array(values[n], n) for n in sorted(frozen))
        return Part(self._interpreter(model), {name: values[name] for name in inputs})

    def _interpreter(self, model: onnx.ModelProto) -> Interpreter:
        """An interpreter for a part. It shares the source's weights, which are large."""
        network = Network(model)
        network.types = self.types
        part = Interpreter(network, threads=self.source.threads)
        for name in part.constants.keys() & self.source.constants.keys():
            part.constants[name] = self.source.constants[name]
        return part

    def _values(self, names: list[str]) -> Tensors:
        inner = [name for name in names if name not in self._feeds]
        found = {**(self.source.run(self._feeds, watch=inner) if inner else {}), **self._feeds}
        return {
            name: np.asarray(found[name], helper.tensor_dtype_to_np_dtype(self.types[name]))
            for name in names
        }

    def _declared(self, name: str, static: bool) -> ValueInfoProto:
        shape = [size if static else None for size in self.shapes[name]]
        return helper.make_tensor_value_info(name, self.types[name], shape)


def _in_file_order(network: Network) -> list[NodeProto]:
    """The needed nodes in the exporter's order, which users know, unless they cannot run so."""
    pending = {name for node in network.nodes for name in writes(node)}
    nodes = [node for node in network.model.graph.node if pending.intersection(node.output)]
    for node in nodes:
        if pending.intersection(reads(node)):
            return list(network.nodes)
        pending.difference_update(node.output)
    return nodes
