"""Undoing a conversion: a typed graph in float32 again, and products without their quantisers."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from parity.arrays import Array, Tensors
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands
from parity.numerics.onnx.kinds import DEQUANTISING, MOVEMENT, PRODUCTS, QUANTISERS, QUANTISING
from parity.numerics.onnx.layerwise import relative_error
from parity.numerics.onnx.network import Network, is_data, node_name, reads, subgraphs

_NARROW = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def _copied(node: NodeProto) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    return copy


def _wide(tensor: TensorProto, name: str) -> TensorProto:
    return numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), name)


def wide_nodes(network: Network) -> list[str]:
    """Those that compute in float32 in a graph that is typed."""
    return [
        node_name(node)
        for node in network.nodes
        if network.is_live(node) and node.op_type not in MOVEMENT | {"Cast"}
        if any(
            network.types.get(name) == TensorProto.FLOAT and is_data(node, index)
            for index, name in enumerate(node.input)
        )
    ]


def widened(network: Network) -> Network:
    """The graph in float32. Its inputs and outputs keep their types, and so does control flow."""
    narrow = {name: kind for name, kind in network.types.items() if kind in _NARROW}
    wide = {name: f"{name}/wide" for name in narrow}
    nodes = [_cast(name, wide[name], TensorProto.FLOAT) for name in network.inputs if name in wide]
    stored = network.model.graph.initializer
    weights = [_wide(entry, wide[entry.name]) for entry in stored if entry.name in wide]
    for node in map(_copied, network.nodes):
        made = [name for name in node.output if name in wide]
        if subgraphs(node):
            nodes += [node, *(_cast(name, wide[name], TensorProto.FLOAT) for name in made)]
            continue
        node.name = node_name(node)
        node.input[:], node.output[:] = (
            [wide.get(name, name) for name in names] for names in (node.input, node.output)
        )
        for entry in node.attribute:
            if entry.name in ("to", "dtype") and entry.i in _NARROW:
                entry.i = TensorProto.FLOAT
            elif entry.t.data_type in _NARROW:
                entry.t.CopyFrom(_wide(entry.t, entry.t.name))
        nodes += [node, *(_cast(wide[name], name, narrow[name]) for name in made)]
    return network.rebuilt(nodes, weights).pruned()


def _cast(source: str, result: str, to: int) -> NodeProto:
    return helper.make_node("Cast", [source], [result], f"{result}/cast", to=to)


def without_idle_casts(network: Network) -> Network:
    """Converting a typed graph again leaves casts from a type to itself."""
    same: dict[str, str] = {}
    nodes = []
    outer = {*network.outputs, *(n for own in network.nodes if subgraphs(own) for n in reads(own))}
    for node in map(_copied, network.nodes):
        node.input[:] = [same.get(name, name) for name in node.input]
        kinds = {network.types.get(name, name) for name in (*node.input, *node.output)}
        if node.op_type == "Cast" and len(kinds) == 1 and node.output[0] not in outer:
            same[node.output[0]] = node.input[0]
        else:
            nodes.append(node)
    return network.rebuilt(nodes, [])


class Unquantising:
    """A quantised graph, any of whose products can be given its operands as they were."""

    def __init__(self, source: Interpreter) -> None:
        self._source, network = source, source.network
        self._exact: dict[str, str] = {}
        """For the result of each Q/DQ pair, what went into it."""
        for node in network.nodes:
            before = network.producers.get(node.input[0]) if node.op_type in DEQUANTISING else None
            if before is not None and before.op_type in QUANTISING:
                self._exact[node.output[0]] = before.input[0]
        self._fixed = {*source.constants}
        for node in network.nodes:
            if node.op_type in QUANTISERS and self._fixed.issuperset(reads(node)):
                self._fixed.update(node.output)
        self._weights: dict[str, Operands] = {}
        self.products = [
            node
            for node in network.nodes
            if node.op_type in PRODUCTS and not self._exact.keys().isdisjoint(node.input)
        ]

    def network(self, keep: Collection[str]) -> Network:
        """The graph with these products unquantised."""
        nodes = [*map(_copied, self._source.network.nodes)]
        for node in nodes:
            if node_name(node) in keep:
                node.input[:] = [self._exact.get(name, name) for name in node.input]
        return self._source.network.rebuilt(nodes, []).pruned()

    def run(self, feeds: Tensors, keep: Collection[str]) -> Tensors:
        """What that graph computes."""
        return self._run(feeds, keep, None)

    def harm(self, feeds: Tensors) -> dict[str, float]:
        """The relative L2 error that quantising its operands adds to each product's result."""
        errors: dict[str, float] = {}
        self._run(feeds, [*map(node_name, self.products)], errors)
        return errors

    def _run(
        self, feeds: Tensors, keep: Collection[str], errors: dict[str, float] | None
    ) -> Tensors:
        wanted = {
            self._exact.get(n) for p in self.products if node_name(p) in keep for n in p.input
        }
        held: dict[str, Array] = {}

        def step(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            if node.op_type in QUANTISING and node.input[0] in wanted:
                held[node.input[0]] = operands[0]
            if node.op_type in QUANTISERS and node.output[0] in self._fixed:
                return self._weight(node, operands, compute)
            if node_name(node) not in keep:
                return compute(operands)
            named = zip(reads(node), operands, strict=True)
            exact = compute([held.get(self._exact.get(n, ""), value) for n, value in named])
            if errors is not None:
                error = relative_error(compute(operands)[0], exact[0], np.inf)
                errors[node_name(node)] = np.inf if error is None else error
            return exact

        return self._source.run(feeds, step)

    def _weight(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        """What a weight's quantiser gives is the same in every run."""
        if node.output[0] not in self._weights:
            self._weights[node.output[0]] = compute(operands)
        return self._weights[node.output[0]]
