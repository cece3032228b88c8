"""Cutting a deep graph into blocks, at the tensors that an engine has to store anyway.

A convolution or matrix product reads its operand from memory, and writes its result there after
the pointwise ops that are fused into it. Making those tensors outputs changes the engine least,
and leaves about one product in each block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass

import onnx
from onnx import NodeProto, TensorProto, helper

from parity.numerics.onnx.kinds import (
    MOVEMENT,
    POINTWISE,
    PRODUCTS,
    QUANTISERS,
    RECURRENT,
    RESHAPES,
)
from parity.numerics.onnx.network import Network, reads, writes

LEAST_DEPTH = 4
"""With fewer layers in a row, too little rounding piles up to hide a fault."""

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_ON_THE_WAY_IN = QUANTISERS | {"Cast", "Pad"}  # fused into the product that reads them


def has_weights(network: Network, node: NodeProto) -> bool:
    """Whether the node multiplies the inputs' values by constants, as a layer with weights does."""
    product = node.op_type in PRODUCTS | RECURRENT | {"Einsum"}
    return product and network.is_live(node) and not network.live.issuperset(node.input[:2])


def find_cuts(network: Network, *, operands_only: bool = False) -> list[str]:
    """The inner tensors at which blocks end, in the order in which they are computed.

    With ``operands_only``, a layer's result is left to the block of whatever reads it.
    """
    graph = _Graph(network)
    if graph.depth() < LEAST_DEPTH:
        return []
    for layer in () if operands_only else graph.layers:
        graph.cuts.update(graph.results_of(layer))
    for layer in graph.layers:
        graph.cuts.update(graph.operands_of(layer))
    graph.cut_shared()
    inner = graph.cuts.difference(network.outputs)
    return [name for node in graph.nodes for name in writes(node) if name in inner]


class _Graph:
    """The nodes that work on the inputs' values."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.nodes = [node for node in network.nodes if network.is_live(node)]
        self.layers = [node for node in self.nodes if has_weights(network, node)]
        self.cuts = {*network.outputs}
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in reads(node):
                self._readers[name].append(node)

    def _is_float(self, name: str) -> bool:
        return name in self._network.live and self._network.types.get(name) in _FLOATS

    def depth(self) -> int:
        """The most layers with weights on any path."""
        depths: dict[str, int] = {}
        for node in self.nodes:
            before = max((depths.get(name, 0) for name in reads(node)), default=0)
            depths |= dict.fromkeys(writes(node), before + has_weights(self._network, node))
        return max(depths.values(), default=0)

    def results_of(self, layer: NodeProto) -> Iterator[str]:
        """Where the layer's result is stored, after the pointwise ops that follow it."""
        pending, seen = [*writes(layer)], set()
        while pending:
            if (name := pending.pop()) in seen or name in self.cuts:
                continue
            seen.add(name)
            readers = list(self._readers_past_reshapes(name))
            if all(reader.op_type in POINTWISE for reader in readers):
                pending += (later for reader in readers for later in writes(reader))
            elif self._is_float(name) and not _is_square(self._network.producers[name]):
                yield name

    def _readers_past_reshapes(self, name: str) -> Iterator[NodeProto]:
        for reader in self._readers[name]:
            if reader.op_type in RESHAPES and reader.output[0] not in self._network.outputs:
                yield from self._readers_past_reshapes(reader.output[0])
            else:
                yield reader

    def operands_of(self, layer: NodeProto) -> Iterator[str]:
        """The layer's operand, if anything has been computed since the last cut."""
        for name in filter(self._network.live.__contains__, layer.input[:2]):
            while (node := self._network.producers.get(name)) and node.op_type in _ON_THE_WAY_IN:
                name = node.input[0]
            if self._is_float(name) and self._is_new(name):
                yield name

    def _is_new(self, name: str) -> bool:
        node = self._network.producers.get(name)
        if node is None or name in self.cuts or name not in self._network.live:
            return False
        return node.op_type not in MOVEMENT or any(map(self._is_new, node.input))

    def cut_shared(self) -> None:
        """Cut where several blocks would compute the same layer, as along a residual stream."""
        after_layer: set[str] = set()
        for node in self.nodes:
            uncut = after_layer.difference(self.cuts).intersection(reads(node))
            if uncut or has_weights(self._network, node):
                after_layer.update(writes(node))
        blocks: dict[str, set[str]] = defaultdict(set)
        for node in reversed(self.nodes):
            for name in writes(node):
                if len(blocks[name]) > 1 and name in after_layer and self._is_float(name):
                    self.cuts.add(name)
                for operand in reads(node):
                    blocks[operand] |= {name} if name in self.cuts else blocks[name]


def _is_square(node: NodeProto) -> bool:
    """A norm's squares are summed inside its kernel, and may not even fit the format."""
    return node.op_type == "Pow" or (node.op_type == "Mul" and node.input[0] == node.input[1])


def block_nodes(network: Network, output: str, given: Collection[str]) -> list[NodeProto]:
    """The nodes that turn the values of the ``given`` tensors into those of ``output``."""
    return network.needed_for(output, _Ends(network.live, given)) if output in network.live else []


@dataclass(frozen=True)
class _Ends:
    """The tensors that are given, or do not depend on the inputs' values."""

    live: Container[str]
    given: Container[str]

    def __contains__(self, name: object) -> bool:
        return name in self.given or name not in self.live


def exposing(network: Network, tensors: Sequence[str], suffix: str) -> Network:
    """The same graph, with a float32 output for each tensor under its name plus ``suffix``."""
    model = onnx.ModelProto()
    model.CopyFrom(network.model)
    for name in tensors:
        cast = helper.make_node(
            "Cast", [name], [name + suffix], name + suffix, to=TensorProto.FLOAT
        )
        model.graph.node.append(cast)
        model.graph.output.append(
            helper.make_tensor_value_info(name + suffix, TensorProto.FLOAT, None)
        )
    return Network(model)
