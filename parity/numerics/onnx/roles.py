"""What a graph does with its inputs: look up rows of a table, extend a cache, or read a shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnx import NodeProto, TensorProto

from parity.arrays import Tensors
from parity.numerics.onnx.kinds import FIRST_SIZE, MEASURES, MOVEMENT, QUANTISERS
from parity.numerics.onnx.network import Network, attribute, reads, subgraphs

# Keras wraps negative positions around before it looks them up.
_PASSING = MOVEMENT | {"Add", "Clip", "Less", "Max", "Min", "Mul", "Not", "Where"}
_LOOKUPS = frozenset({"Gather", "GatherBlockQuantized"})
_COPIES = frozenset({"Cast", "Identity"})
_OWN_CACHE = {"Attention": (4, 5), "GroupQueryAttention": (3, 4)}  # which they extend along axis 2


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, each after those in its bodies."""
    for node in nodes:
        for body in subgraphs(node):
            yield from all_nodes(body.node)
        yield node


def table_sizes(network: Network) -> dict[str, int]:
    """For each input whose values pick rows of a stored table, the size of the smallest one."""
    origins = {name: name for name in network.inputs}
    shapes = {entry.name: [*entry.dims] for entry in network.model.graph.initializer}
    sizes: dict[str, int] = {}
    for node in all_nodes(network.nodes):
        first = node.input[0] if node.input else ""
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            shapes[node.output[0]] = [*node.attribute[0].t.dims]
        elif node.op_type in _COPIES | QUANTISERS and first in shapes:
            shapes[node.output[0]] = shapes[first]
        elif node.op_type == "Transpose" and first in shapes:
            order = next((e.ints for e in node.attribute), range(len(shapes[first]))[::-1])
            shapes[node.output[0]] = [shapes[first][axis] for axis in order]
        elif node.op_type in _LOOKUPS and node.input[1] in origins:
            if shapes.get(first):
                name, size = origins[node.input[1]], shapes[first][attribute(node, "axis", 0)]
                sizes[name] = min(size, sizes.get(name, size))
        elif node.op_type in _PASSING - MEASURES:
            live = (name for name in node.input if name in network.live or name in origins)
            if len(sources := {origins.get(name) for name in live}) == 1 and (own := sources.pop()):
                origins |= dict.fromkeys(node.output, own)
    return sizes


def appended_axes(network: Network) -> dict[str, int]:
    """For each input to which the graph appends for an output, as to a KV cache, the axis."""
    nodes = [*all_nodes(network.nodes)]
    origins, returned = {name: name for name in network.inputs}, {*network.outputs}
    for node in reversed(nodes):
        returned.update(entry.name for body in subgraphs(node) for entry in body.output)
        if node.op_type in _COPIES and node.output[0] in returned:
            returned.add(node.input[0])
    axes = {}
    for node in nodes:
        if node.op_type in _COPIES and node.input[0] in origins:
            origins[node.output[0]] = origins[node.input[0]]
        elif node.op_type == "Concat" and node.output[0] in returned and node.input[1:]:
            axes[origins.get(node.input[0])] = attribute(node, "axis", 0)
        for index in _OWN_CACHE.get(node.op_type, ()):
            axes |= {origins.get(name): 2 for name in node.input[index : index + 1]}
    ranks = {name: len(entry.type.tensor_type.shape.dim) for name, entry in network.inputs.items()}
    return {name: axis % ranks[name] for name, axis in axes.items() if name and ranks[name] > 1}


def shape_inputs(network: Network) -> list[str]:
    """The integer inputs whose values decide a shape. TensorRT builds an engine for those."""
    needed: set[str] = set()
    for node in reversed([*all_nodes(network.nodes)]):
        needed.update(node.input[FIRST_SIZE.get(node.op_type, len(node.input)) :])
        needed.update(node.input[:1] if node.op_type == "Loop" else ())
        if node.op_type not in MEASURES and not needed.isdisjoint(node.output):
            needed.update(reads(node))
    tensors = {name: entry.type.tensor_type for name, entry in network.inputs.items()}
    return [
        name
        for name, tensor in tensors.items()
        if name in needed
        and tensor.elem_type in (TensorProto.INT32, TensorProto.INT64)
        and len(tensor.shape.dim) < 2
    ]


def shape_values(network: Network, feeds: Tensors) -> dict[str, list[int]]:
    """The values of those inputs."""
    return {name: feeds[name].ravel().tolist() for name in shape_inputs(network)}
