"""Naming the node that TensorRT 8's parser refuses, of which it gives only the number."""

from __future__ import annotations

import re
from pathlib import Path

import onnx

from parity.numerics.onnx.network import node_name

_NUMBERED = re.compile(r"parser refuses the model: In node (\d+) \(")
_NAMED = re.compile(r"\nIn node \d+, .*, the op is \w+$")


def with_node_named(refusal: str, path: Path) -> str:
    """The refusal of the model at ``path``, with a further line if it has only a node's number."""
    if not (found := _NUMBERED.search(refusal)):
        return refusal
    number = int(found[1])
    nodes = onnx.load(path, load_external_data=False).graph.node[number : number + 1]
    named = (f"In node {number}, {node_name(node)!r}, the op is {node.op_type}" for node in nodes)
    return "\n".join([refusal.rstrip(), *named])


def as_refused(refusal: str) -> str:
    """TensorRT's own words, without that line."""
    return _NAMED.sub("", refusal)
