"""Other ways to write an op. Each keeps its meaning, and avoids a form that TensorRT gets wrong."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network, node_name

_AXES_AS_INPUT = {"ReduceSum": 13, "Squeeze": 13, "Unsqueeze": 13, "ReduceMax": 18}
_SELU = {"alpha": 1.6732631921768188, "gamma": 1.0507010221481323}


class _Form:
    """Writes the nodes that replace one. Their names start with its own."""

    def __init__(self, source: Interpreter, node: NodeProto) -> None:
        self.source, self.node, self.x = source, node, node.input[0]
        self.stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        if self.source.network.opset >= _AXES_AS_INPUT.get(op, np.inf):
            axes = attributes.pop("axes", None)
            inputs += () if axes is None else (self.constant(np.array(axes, np.int64)),)
        name = f"{node_name(self.node)}/{len(self.nodes)}/{op}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = f"{node_name(self.node)}/constant{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _shifted(f: _Form, axes: list[int] | None) -> tuple[str, str, str]:
    """The maximum, the input less that, and the logarithm of the sum of its exponentials."""
    top = f("ReduceMax", f.x, axes=axes, keepdims=1)
    top = f("Max", top, f.constant(np.float32(-6e4)))  # a row may be minus infinity throughout
    less = f("Sub", f.x, top)
    return top, less, f("Log", f("ReduceSum", f("Exp", less), axes=axes, keepdims=1))


def _log_sum_exp(f: _Form) -> str | None:
    given = f.node.input[1] if f.node.input[1:] else ""
    if f.stated.get("noop_with_empty_axes") or (given and given not in f.source.constants):
        return None
    axes = [*f.source.constants[given].tolist()] if given else f.stated.get("axes")
    top, _, logarithm = _shifted(f, axes or None)
    result = f("Add", logarithm, top)
    return result if f.stated.get("keepdims", 1) else f("Squeeze", result, axes=axes or None)


def _log_softmax(f: _Form) -> str | None:
    axis = f.stated.get("axis", -1 if f.source.network.opset >= 13 else 1)
    if f.source.network.opset < 13 and axis != -1:  # there, it flattens the later axes
        return None
    return f("Sub", *_shifted(f, [axis])[1:])


def _ceil_pool(f: _Form) -> str | None:
    own = dict(f.stated)
    if not own.pop("ceil_mode", 0) or own.pop("auto_pad", b"NOTSET") != b"NOTSET":
        return None
    rank, x = len(own["kernel_shape"]), f.x
    pads, strides = own.get("pads", [0] * 2 * rank), own.get("strides", [1] * rank)
    ends = [after + stride - 1 for after, stride in zip(pads[rank:], strides, strict=True)]
    if any(end >= size for end, size in zip(ends, own["kernel_shape"], strict=True)):
        return None  # a last window may then miss the input, and runtimes differ on keeping it
    own["pads"] = [*pads[:rank], *ends]
    if own.pop("count_include_pad", 0) and any(pads):
        x = f("Pad", x, f.constant(np.array([0, 0, *pads[:rank], 0, 0, *pads[rank:]], np.int64)))
        own["pads"] = [*[0] * rank, *(stride - 1 for stride in strides)]
    return f("AveragePool", x, **own)


def _selu(f: _Form) -> str | None:
    return None if f.stated.keys() == _SELU.keys() else f("Selu", f.x, **_SELU | f.stated)


def _power(f: _Form) -> str | None:
    base, exponent = map(f.source.network.types.get, f.node.input)
    if base != TensorProto.FLOAT or exponent == base:
        return None
    return f("Pow", f.x, f("Cast", f.node.input[1], to=base))


def _raised(f: _Form) -> str | None:
    softmax = f.node.op_type == "Softmax"
    axis = f.stated.get("axis", (-1 if f.source.network.opset >= 13 else 1) if softmax else 0)
    found = f(
        f.node.op_type, f("Unsqueeze", f.x, axes=[0]), **f.stated | {"axis": axis + (axis >= 0)}
    )
    return f("Squeeze", found, axes=[0])


@dataclass(frozen=True)
class Rewrite:
    """One other form of an op."""

    words: str
    write: Callable[[_Form], str | None]
    """Returns the new result, or None where the form does not apply."""


_RAISED = Rewrite("given a further axis of size 1", _raised)
REWRITES: Mapping[str, Rewrite] = {
    "ReduceLogSumExp": Rewrite("written with its maximum subtracted first", _log_sum_exp),
    "LogSoftmax": Rewrite("written as x - max - log(sum(exp(x - max)))", _log_softmax),
    "AveragePool": Rewrite("written with padding in the place of ceil mode", _ceil_pool),
    "Selu": Rewrite("written with its constants stated", _selu),
    "Pow": Rewrite("given a float for its exponent", _power),
    "Softmax": _RAISED,
    "ArgMax": _RAISED,
    "ArgMin": _RAISED,
}


def _form(source: Interpreter, node: NodeProto) -> _Form | None:
    if node.op_type not in REWRITES or source.network.opset < 11:
        return None
    form = _Form(source, node)
    if REWRITES[node.op_type].write(form) is None:
        return None
    form.nodes[-1].output[0] = node.output[0]
    return form


def can_rewrite(source: Interpreter, node: NodeProto) -> bool:
    """Whether this node has another form."""
    return _form(source, node) is not None


def rewritten(source: Interpreter, names: Collection[str]) -> Network:
    """The graph with these nodes in their other forms."""
    nodes, weights = [], []
    for node in source.network.nodes:
        form = _form(source, node) if node_name(node) in names else None
        nodes += form.nodes if form else [node]
        weights += form.weights if form else []
    return source.network.rebuilt(nodes, weights).pruned()
