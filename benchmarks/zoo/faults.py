"""Faults to plant in one layer of a model, each a slip that a kernel or an engine builder makes.

A fault changes one node's weights or attributes. Names and shapes stay as they are, except that
a constant which other nodes read too is copied under a new name. Layers and channels are picked
by position, never by their activations, so a fault may sit where the outputs hardly feel it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from benchmarks.zoo.models import Half

Array = NDArray[Any]
Depth = Literal["early", "middle", "late"]
DEPTHS: dict[Depth, float] = {"early": 0.1, "middle": 0.5, "late": 0.9}
"""How far along the nodes that a fault applies to it is planted."""
_FOLDED = ("Identity", "Cast", "Pow", "Add", "ConstantOfShape")
"""What PyTorch leaves between a constant and its reader: for equal weights, and GPT-2's scale."""


class Graph:
    """A model's nodes, with the means to read and replace their constant inputs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph
        self.nodes: list[NodeProto] = list(model.graph.node)
        self.producers = {name: node for node in self.nodes for name in node.output}
        self._readers = Counter(name for node in self.nodes for name in node.input)
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        for node in self.nodes:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._stored[node.output[0]] = node.attribute[0].t

    def constant(self, node: NodeProto, index: int) -> TensorProto | None:
        """The node's input, if it has that input and it is a constant."""
        name = node.input[index] if index < len(node.input) else ""
        return self._behind(name)

    def _behind(self, name: str) -> TensorProto | None:
        node = self.producers.get(name)
        if node is None or node.op_type not in _FOLDED:
            return self._stored.get(name)
        feeds = {}
        for source in node.input:
            if (tensor := self._behind(source)) is None:
                return None
            feeds[source] = numpy_helper.to_array(tensor)
        (value,) = ReferenceEvaluator(node).run(None, feeds)
        return numpy_helper.from_array(np.asarray(value))

    def read(self, node: NodeProto, index: int) -> Array:
        """A copy of a constant input."""
        tensor = self.constant(node, index)
        assert tensor is not None
        return numpy_helper.to_array(tensor).copy()

    def write(self, node: NodeProto, index: int, value: Array) -> None:
        """Replace a constant input for this node alone."""
        name = node.input[index]
        if name in self._stored and self._readers[name] == 1:
            tensor = self._stored[name]
            tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
        else:
            node.input[index] = f"{name}.damaged"
            self._graph.initializer.append(numpy_helper.from_array(value, node.input[index]))


@dataclass(frozen=True)
class Fault:
    """One kind of fault."""

    half: Half
    description: str
    sites: Callable[[Graph], list[NodeProto]]
    """The nodes that it applies to, in the graph's order."""
    damage: Callable[[Graph, NodeProto], None]


@dataclass(frozen=True)
class Planted:
    """A damaged copy of a model."""

    model: onnx.ModelProto
    tensor: str
    """The first output of the damaged node."""


def plant(model: onnx.ModelProto, kind: str, depth: Depth) -> Planted | None:
    """A copy of the model with one fault, or None if it has no layer for that kind.

    Where a kind applies to fewer than three nodes, some depths give the same one.
    """
    fault = FAULTS[kind]
    sites = fault.sites(Graph(model))
    if not sites:
        return None
    tensor = sites[int(DEPTHS[depth] * len(sites))].output[0]
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = Graph(copy)
    fault.damage(graph, graph.producers[tensor])
    return Planted(copy, tensor)


def _attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def _set_attribute(node: NodeProto, name: str, value: Any) -> None:
    others = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*others, helper.make_attribute(name, value)])


# Faults in weights.


@dataclass(frozen=True)
class _Layer:
    """Views of a layer's constants that are laid out alike for every op."""

    weights: Array
    """(outputs, inputs of one group, taps). An LSTM's outputs are the rows of its four gates."""
    bias: Array
    """(outputs,). Where the node has none, writing to it has no effect."""
    groups: int

    @property
    def channel(self) -> int:
        """The output channel that a fault in one channel hits."""
        return len(self.weights) // 3


def _by_output(node: NodeProto, weights: Array) -> Array:
    """A view of the node's weights as (outputs, inputs, taps)."""
    if node.op_type == "LSTM":
        return weights[0, :, :, None]
    weights = weights.reshape(*weights.shape[:2], -1)
    outputs_first = node.op_type == "Conv" or _attribute(node, "transB")
    return weights if outputs_first else weights.swapaxes(0, 1)


def _weight_shape(graph: Graph, node: NodeProto) -> tuple[int, ...] | None:
    """(outputs, inputs, taps), or None if the node is no layer with constant weights."""
    weights = graph.constant(node, 1)
    if weights is None or node.op_type not in ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM"):
        return None
    if node.op_type == "MatMul" and len(weights.dims) != 2:
        return None
    if node.op_type == "ConvTranspose" and _attribute(node, "group", 1) > 1:
        return None
    return _by_output(node, np.empty(tuple(weights.dims), bool)).shape


def _in_weights(
    half: Half,
    change: Callable[[_Layer], None],
    *,
    outputs: int = 1,
    inputs: int = 1,
    taps: int = 1,
) -> Fault:
    """A fault for the layers whose weights have at least these sizes, described by ``change``."""

    def fits(graph: Graph, node: NodeProto) -> bool:
        shape = _weight_shape(graph, node)
        return shape is not None and bool(np.greater_equal(shape, (outputs, inputs, taps)).all())

    def damage(graph: Graph, node: NodeProto) -> None:
        weights = graph.read(node, 1)
        view = _by_output(node, weights)
        stored = graph.constant(node, 2)
        biased = stored is not None and list(stored.dims) == [len(view)]
        bias = graph.read(node, 2) if biased else np.zeros(len(view))
        change(_Layer(view, bias, _attribute(node, "group", 1)))
        graph.write(node, 1, weights)
        if biased and not np.array_equal(bias, graph.read(node, 2)):
            graph.write(node, 2, bias)

    return Fault(
        half,
        change.__doc__ or "",
        lambda graph: [node for node in graph.nodes if fits(graph, node)],
        damage,
    )


def _lose_channel(layer: _Layer) -> None:
    """One output channel is zero."""
    layer.weights[layer.channel] = layer.bias[layer.channel] = 0


def _skip_last_input(layer: _Layer) -> None:
    """The last input channel is not read."""
    layer.weights[-len(layer.weights) // layer.groups :, -1] = 0


def _swap_channels(layer: _Layer) -> None:
    """Two neighbouring output channels have each other's weights and bias."""
    pair = [layer.channel, layer.channel + 1]
    layer.weights[pair], layer.bias[pair] = layer.weights[pair[::-1]], layer.bias[pair[::-1]]


def _scale(layer: _Layer) -> None:
    """The weights are 3% too large."""
    layer.weights[...] *= 1.03


def _round(layer: _Layer) -> None:
    """The weights are rounded to 7 significant bits."""
    fraction, exponent = np.frexp(layer.weights)
    layer.weights[...] = np.ldexp(np.round(fraction * 2**7), exponent - 7)


def _repeat_tile(layer: _Layer) -> None:
    """The last 4 output channels are computed from the weights of the 4 before them."""
    layer.weights[-4:] = layer.weights[-8:-4]


def _flip_kernel(layer: _Layer) -> None:
    """The kernel is flipped along every spatial axis."""
    layer.weights[...] = layer.weights[:, :, ::-1].copy()


def _transpose_block(layer: _Layer) -> None:
    """The first 16x16 block of the weight matrix is transposed."""
    layer.weights[:16, :16] = layer.weights[:16, :16].swapaxes(0, 1).copy()


def _zero_some(layer: _Layer) -> None:
    """A scattered 1% of the weights are zero."""
    size = layer.weights.size
    chosen = np.random.default_rng(0).choice(size, max(size // 100, 1), replace=False)
    layer.weights[np.unravel_index(chosen, layer.weights.shape)] = 0


def _double_channel(layer: _Layer) -> None:
    """One output channel's weights are twice too large, as with a wrong per-channel scale."""
    layer.weights[layer.channel] *= 2


# Faults in attributes and in other constants.


def _where(applies: Callable[[Graph, NodeProto], object]) -> Callable[[Graph], list[NodeProto]]:
    return lambda graph: [node for node in graph.nodes if applies(graph, node)]


def _of_type(op: str) -> Callable[[Graph], list[NodeProto]]:
    return _where(lambda _, node: node.op_type == op)


def _is_padded(_: Graph, node: NodeProto) -> bool:
    pads = _attribute(node, "pads", [])
    return node.op_type == "Conv" and any(pads[: len(pads) // 2])


def _move_padding(_: Graph, node: NodeProto) -> None:
    before, after = np.reshape(_attribute(node, "pads"), (2, -1))
    moved = np.minimum(before, 1)
    _set_attribute(node, "pads", np.concatenate([before - moved, after + moved]).tolist())


def _bias_input(graph: Graph, node: NodeProto) -> int | None:
    """Which input is a bias other than zero. A MatMul's bias is in the Add that follows it."""
    index = {"Conv": 2, "ConvTranspose": 2, "Gemm": 2, "LSTM": 3}.get(node.op_type)
    if node.op_type == "Add":
        for side, name in enumerate(node.input):
            if name in graph.producers and _weight_shape(graph, graph.producers[name]):
                index = 1 - side
    if index is None or graph.constant(node, index) is None:
        return None
    return index if graph.read(node, index).any() else None


def _drop_bias(graph: Graph, node: NodeProto) -> None:
    index = _bias_input(graph, node)
    assert index is not None
    graph.write(node, index, np.zeros_like(graph.read(node, index)))


def _attention_scales(graph: Graph) -> list[NodeProto]:
    """For each Softmax, the nearest node before it that scales the scores or the queries."""
    passed = ("Add", "Cast", "Div", "MatMul", "Mul", "Reshape", "Transpose", "Where")
    scales = []
    for softmax in _of_type("Softmax")(graph):
        node = graph.producers.get(softmax.input[0])
        while node is not None and node.op_type in passed and not _weight_shape(graph, node):
            if node.op_type in ("Mul", "Div") and graph.constant(node, 1) is not None:
                factor = graph.read(node, 1)
                if factor.size == 1 and factor.item() != 1:
                    scales.append(node)
                    break
            node = graph.producers.get(node.input[1 if node.op_type == "Where" else 0])
    return scales


def _sharpen_attention(graph: Graph, node: NodeProto) -> None:
    factor = graph.read(node, 1)
    factor *= 1.05 if node.op_type == "Mul" else 1 / 1.05
    graph.write(node, 1, factor)


def _leak(_: Graph, node: NodeProto) -> None:
    node.op_type = "LeakyRelu"
    _set_attribute(node, "alpha", 0.02)


def _is_linear_resize(_: Graph, node: NodeProto) -> bool:
    return node.op_type == "Resize" and _attribute(node, "mode") == b"linear"


def _toggle_corners(_: Graph, node: NodeProto) -> None:
    name = "coordinate_transformation_mode"
    aligned = _attribute(node, name) == b"align_corners"
    _set_attribute(node, name, "half_pixel" if aligned else "align_corners")


FAULTS: dict[str, Fault] = {
    "channel lost": _in_weights("tuning", _lose_channel, outputs=2),
    "last input unread": _in_weights("tuning", _skip_last_input),
    "channels swapped": _in_weights("tuning", _swap_channels, outputs=2),
    "scale off by 3%": _in_weights("tuning", _scale),
    "7-bit weights": _in_weights("tuning", _round),
    "padding moved": Fault(
        "tuning",
        "One step of a convolution's padding is moved from the start of each axis to its end.",
        _where(_is_padded),
        _move_padding,
    ),
    "bias dropped": Fault(
        "held-out",
        "The bias is not added.",
        _where(lambda graph, node: _bias_input(graph, node) is not None),
        _drop_bias,
    ),
    "tail tile repeated": _in_weights("held-out", _repeat_tile, outputs=8),
    "kernel flipped": _in_weights("held-out", _flip_kernel, taps=2),
    "block transposed": _in_weights("held-out", _transpose_block, outputs=16, inputs=16),
    "1% of weights zeroed": _in_weights("held-out", _zero_some),
    "channel doubled": _in_weights("held-out", _double_channel, outputs=2),
    "epsilon 1e-2": Fault(
        "held-out",
        "A layer norm's epsilon is 0.01.",
        _of_type("LayerNormalization"),
        lambda _, node: _set_attribute(node, "epsilon", 1e-2),
    ),
    "attention off by 5%": Fault(
        "held-out", "Attention scores are 5% too large.", _attention_scales, _sharpen_attention
    ),
    "relu leaks": Fault(
        "held-out", "A ReLU lets 2% of a negative value through.", _of_type("Relu"), _leak
    ),
    "resize corners": Fault(
        "held-out",
        "A linear resize aligns its corners where it should not, or the reverse.",
        _where(_is_linear_resize),
        _toggle_corners,
    ),
}
