"""Running a graph whose opset is newer than any that ONNX Runtime knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import onnx
from onnx import NodeProto, OperatorSetIdProto, helper

from parity.numerics.onnx.network import subgraphs

TOO_NEW = "ValidateOpsetForDomain"
"""Part of the error with which ONNX Runtime refuses such a graph."""

_KNOWN = 23  # to every release of ONNX Runtime that parity takes


def oldest_opsets(model: onnx.ModelProto, nodes: Iterable[NodeProto]) -> list[OperatorSetIdProto]:
    """The model's opsets, with ONNX's own lowered as far as these nodes keep their meaning."""
    found = [helper.make_opsetid(entry.domain, entry.version) for entry in model.opset_import]
    for entry in found:
        if entry.domain in ("", "ai.onnx") and entry.version > _KNOWN and not model.functions:
            entry.version = max(_KNOWN, *_last_changes(nodes, entry.version), 0)
    return found


def _last_changes(nodes: Iterable[NodeProto], opset: int) -> Iterator[int]:
    for node in nodes:
        if onnx.defs.has(node.op_type, opset, node.domain):
            yield onnx.defs.get_schema(node.op_type, opset, node.domain).since_version
        for body in subgraphs(node):
            yield from _last_changes(body.node, opset)
