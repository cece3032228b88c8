"""Other ways to write an op. Each keeps its meaning, and avoids a form that TensorRT gets wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from parity.numerics.onnx.blocks import exposing
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network, known_shape, node_name

_AXES_AS_INPUT = {"ReduceSum": 13, "Squeeze": 13, "Unsqueeze": 13, "ReduceMax": 18}
_RANKING = ("ArgMax", "ArgMin")
_SELU = {"alpha": 1.6732631921768188, "gamma": 1.0507010221481323}


class _Form:
    """Writes the nodes that replace one. Their names start with its own."""

    def __init__(self, source: Interpreter, node: NodeProto) -> None:
        self.source, self.node, self.x = source, node, node.input[0]
        self.stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.outputs: list[str] = []
        """The tensors to add to the graph's outputs."""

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

    def itself(self) -> str:
        """The node as it is, but for the name of its first result."""
        self.nodes.append(node := NodeProto())
        node.CopyFrom(self.node)
        node.name, node.output[0] = node_name(node), f"{node_name(node)}/result"
        return str(node.output[0])

    @property
    def shape(self) -> list[int] | None:
        """That of the first operand, if it is fixed."""
        entry = self.source.network.described.get(self.x)
        return known_shape(entry) if entry and entry.type.tensor_type.HasField("shape") else None

    @property
    def floats(self) -> bool:
        """Whether the first result is float32."""
        return self.source.network.types.get(self.node.output[0]) == TensorProto.FLOAT


def _shifted(f: _Form, axes: list[int] | None) -> tuple[str, str, str]:
    """The maximum, the input less that, and the logarithm of the sum of its exponentials."""
    top = f("ReduceMax", f.x, axes=axes, keepdims=1)
    top = f("Max", top, f.constant(np.float32(-6e4)))  # a row may be minus infinity throughout
    less = f("Sub", f.x, top)
    return top, less, f("Log", f("ReduceSum", f("Exp", less), axes=axes, keepdims=1))


def _log_sum_exp(f: _Form) -> str | None:
    given = f.node.input[1] if f.node.input[1:] else ""
    unknown = given and given not in f.source.constants
    if f.stated.get("noop_with_empty_axes") or unknown or not f.floats:
        return None
    axes = [*f.source.constants[given].tolist()] if given else f.stated.get("axes")
    top, _, logarithm = _shifted(f, axes or None)
    result = f("Add", logarithm, top)
    return result if f.stated.get("keepdims", 1) else f("Squeeze", result, axes=axes or None)


def _softmax_axes(f: _Form) -> list[int] | None:
    axis = f.stated.get("axis", -1 if f.source.network.opset >= 13 else 1)
    flattens = f.source.network.opset < 13 and axis != -1  # the later axes too
    return [axis] if f.floats and not flattens else None


def _log_softmax(f: _Form) -> str | None:
    axes = _softmax_axes(f)
    return f("Sub", *_shifted(f, axes)[1:]) if axes else None


def _softmax(f: _Form) -> str | None:
    logarithm = _log_softmax(f)
    return logarithm and f("Exp", logarithm)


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


def _scaled_elu(f: _Form) -> str | None:
    own = (_SELU if f.node.op_type == "Selu" else {"alpha": 1.0, "gamma": 1.0}) | f.stated
    if not f.floats or own["alpha"] == own["gamma"] == 1:
        return None
    below = f("Elu", f("Min", f.x, f.constant(np.float32(0))))
    below = f("Mul", below, f.constant(np.float32(own["alpha"] * own["gamma"])))
    return f("Add", below, f("Mul", f("Relu", f.x), f.constant(np.float32(own["gamma"]))))


def _scaled_norm(f: _Form) -> str | None:
    if not f.floats:
        return None
    top = f("ReduceMax", f("Abs", f.x), axes=[f.stated.get("axis", -1)], keepdims=1)
    scaled = f("Div", f.x, f("Max", top, f.constant(np.float32(1))))
    return f("LpNormalization", scaled, **f.stated)


def _one_bound(f: _Form) -> str | None:
    low, high = [*f.node.input[1:], "", ""][:2]
    if bool(low) == bool(high) or not f.floats:
        return None
    return f("Max" if low else "Min", f.x, low or high)


def _sized(f: _Form) -> str | None:
    """Sizes sample at the same places as scales only where the scales give whole numbers."""
    scales = f.source.constants.get([*f.node.input, "", ""][2])
    if scales is None or not scales.size or "axes" in f.stated or not (shape := f.shape):
        return None
    exact = scales * np.array(shape, np.float32)
    if not np.allclose(exact, sizes := np.floor(exact), rtol=1e-6, atol=0):
        return None
    empty = "" if f.source.network.opset >= 13 else f.constant(np.zeros(0, np.float32))
    return f("Resize", *f.node.input[:2], empty, f.constant(sizes.astype(np.int64)), **f.stated)


def _named_axes(f: _Form) -> str | None:
    given = [*f.node.input, ""][1]
    axes = f.source.constants.get(given) if given else np.array(f.stated.get("axes", ()))
    if axes is None or axes.size or not (shape := f.shape) or 1 not in shape:
        return None
    return f("Squeeze", f.x, axes=[axis for axis, size in enumerate(shape) if size == 1])


def _power(f: _Form) -> str | None:
    base, exponent = map(f.source.network.types.get, f.node.input)
    if base != TensorProto.FLOAT or exponent == base:
        return None
    return f("Pow", f.x, f("Cast", f.node.input[1], to=base))


def _raised(f: _Form) -> str | None:
    softmax = f.node.op_type not in _RANKING
    axis = f.stated.get("axis", (-1 if f.source.network.opset >= 13 else 1) if softmax else 0)
    found = f(
        f.node.op_type, f("Unsqueeze", f.x, axes=[0]), **f.stated | {"axis": axis + (axis >= 0)}
    )
    return f("Squeeze", found, axes=[0])


def _selected(f: _Form) -> str | None:
    """No optimiser can tell that this changes nothing, so it matches no pattern across it."""
    if not f.floats:
        return None
    result = f.itself()
    return f("Where", f("IsNaN", result), f.constant(np.float32(np.nan)), result)


def _stored(f: _Form) -> str | None:
    if not f.floats or f.node.output[0] in f.source.network.outputs:
        return None
    f.outputs.append(f.node.output[0])
    return f.itself()


@dataclass(frozen=True)
class Rewrite:
    """One other form of some ops."""

    words: str
    write: Callable[[_Form], str | None]
    """Returns the new result, or None where the form does not apply."""
    ops: tuple[str, ...] = ()
    """A barrier against fusion names none, since it suits any node."""

    def form(self, source: Interpreter, node: NodeProto) -> _Form | None:
        """None if this node cannot be written so."""
        suits = node.op_type in self.ops if self.ops else node.input and node.output[0]
        if (
            not suits
            or source.network.opset < 11
            or self.write(form := _Form(source, node)) is None
        ):
            return None
        form.nodes[-1].output[0] = node.output[0]
        return form


FORMS = (
    Rewrite("written with its maximum subtracted first", _log_sum_exp, ("ReduceLogSumExp",)),
    Rewrite("written as x - max - log(sum(exp(x - max)))", _log_softmax, ("LogSoftmax",)),
    Rewrite("written with padding in the place of ceil mode", _ceil_pool, ("AveragePool",)),
    Rewrite("written with its constants stated", _selu, ("Selu",)),
    Rewrite("written as a plain Elu and a Relu, each scaled", _scaled_elu, ("Elu", "Selu")),
    Rewrite("divided by its largest magnitude first", _scaled_norm, ("LpNormalization",)),
    Rewrite("written as a Max or a Min", _one_bound, ("Clip",)),
    Rewrite("given sizes in the place of scales", _sized, ("Resize",)),
    Rewrite("given the axes to drop", _named_axes, ("Squeeze",)),
    Rewrite("given a float for its exponent", _power, ("Pow",)),
    Rewrite("given a further axis of size 1", _raised, ("Softmax", "LogSoftmax", *_RANKING)),
    Rewrite("written as exp(x - max - log(sum(exp(x - max))))", _softmax, ("Softmax",)),
)
BARRIERS = (
    Rewrite("followed by a Where that changes nothing, as a barrier to fusion", _selected),
    Rewrite("made a further output, as a barrier to fusion", _stored),
)
"""The one that leaves the model's outputs as they are comes first."""


def rewritten(source: Interpreter, rewrites: Mapping[str, Rewrite]) -> Network:
    """The graph with the named nodes in these forms."""
    nodes, weights, outputs = [], [], []
    for node in source.network.nodes:
        rewrite = rewrites.get(node_name(node))
        form = rewrite.form(source, node) if rewrite else None
        nodes += form.nodes if form else [node]
        weights += form.weights if form else []
        outputs += form.outputs if form else []
    network = source.network.rebuilt(nodes, weights).pruned()
    return _with_outputs(network, outputs) if outputs else network


def _with_outputs(network: Network, tensors: list[str]) -> Network:
    described, model = network.described, exposing(network, tensors, "/barrier").model
    for name, entry in zip(tensors, model.graph.output[-len(tensors) :], strict=True):
        entry.type.CopyFrom(described[name].type)
    return Network(model)
