"""The nodes that a failure points to."""

from __future__ import annotations

from onnx import NodeProto

from parity.numerics.onnx.blocks import block_nodes
from parity.numerics.onnx.network import Network, node_name
from parity.results.blocks import Blocks
from parity.results.location import Location


def suspects(network: Network, blocks: Blocks | None, location: Location | None) -> list[NodeProto]:
    """Those of the wrong block, or else of the located layers. There may be none."""
    *right, last = blocks.judged if blocks and blocks.judged else (None,)
    if last and (last.used is None or last.used > 1):
        ends = {*network.inputs, *(block.tensor for block in right if block)}
        return block_nodes(network, last.tensor, ends)
    if location is None:
        return []
    layers = location.subgraph.layers if location.subgraph else (location.layer,)
    names = {layer.name for layer in layers if layer}
    return [node for node in network.nodes if node_name(node) in names]
