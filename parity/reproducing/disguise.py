"""Taking what is private out of a graph: its names, its notes, its weights and its inputs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from parity.arrays import Array, Tensors
from parity.numerics.onnx.network import Network, is_data, subgraphs

_NOTES = ("doc_string", "metadata_props", "producer_name", "producer_version", "denotation")


def is_flat(network: Network) -> bool:
    """Whether all of its names and weights are in the main graph, where they can be replaced."""
    return not (network.model.functions or any(map(subgraphs, network.nodes)))


def unnamed(network: Network) -> tuple[Network, dict[str, str]]:
    """Without notes, which may hold source lines, and with numbers for names if it is flat.

    Returns the new name of each tensor too.
    """
    model = _copy(network.pruned())
    _strip(model)
    graph, names = model.graph, {"": ""}
    graph.name = "part"
    if not is_flat(network):
        return Network(model), {name: name for name in (*network.inputs, *network.outputs)}
    for kind in ("input", "output", "initializer"):
        for number, entry in enumerate(getattr(graph, kind)):
            entry.name = names.setdefault(entry.name, f"{kind}_{number}")
    axes: dict[str, str] = {}
    for entry in (*graph.input, *graph.output):
        for axis in (axis for axis in entry.type.tensor_type.shape.dim if axis.dim_param):
            axis.dim_param = axes.setdefault(axis.dim_param, f"axis_{len(axes)}")
    for number, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{number}"
        for side in (node.input, node.output):
            side[:] = [names.setdefault(name, f"tensor_{len(names)}") for name in side]
        for entry in (entry for entry in node.attribute if entry.HasField("t")):
            entry.t.name = ""
    return Network(model), names


def _strip(message: Message) -> None:
    for field in message.DESCRIPTOR.fields:
        if field.name in _NOTES:
            message.ClearField(field.name)
        elif field.message_type and field.is_repeated:
            for inner in getattr(message, field.name):
                _strip(inner)
        elif field.message_type and message.HasField(field.name):
            _strip(getattr(message, field.name))


def with_random_weights(network: Network) -> Network:
    """Single numbers stay, as do sizes, indices and the scales of quantisers and of Resize."""
    model, random = _copy(network), np.random.default_rng(0)
    for tensor in _weights(Network(model)):
        tensor.CopyFrom(
            numpy_helper.from_array(_like(numpy_helper.to_array(tensor), random), tensor.name)
        )
    return Network(model)


def has_weights(network: Network) -> bool:
    """Whether there is any to replace."""
    return any(True for _ in _weights(network))


def random_inputs(feeds: Tensors) -> Tensors:
    """Each has about the spread of the given one."""
    random = np.random.default_rng(1)
    return {name: _like(value, random) for name, value in feeds.items()}


def _weights(network: Network) -> Iterator[TensorProto]:
    """Those that are read as data, even if a setting such as a scale is computed from them too."""
    data = {*network.outputs}
    for node in reversed(network.nodes):
        if network.is_live(node) or data.intersection(node.output):
            data.update(name for index, name in enumerate(node.input) if is_data(node, index))
    stored = {entry.name: entry for entry in network.model.graph.initializer}
    constants = (node for node in network.nodes if node.op_type == "Constant")
    stored |= {n.output[0]: n.attribute[0].t for n in constants if n.attribute[0].HasField("t")}
    for name, tensor in stored.items():
        exact = tensor.data_type in (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)
        if np.prod(tensor.dims) > 1 and name in data and not exact:
            yield tensor


def _like(value: Array, random: np.random.Generator) -> Array:
    """Normal values with its mean and deviation, inside its range. That keeps their sign too."""
    wide = value.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    if not finite.size:
        return value
    drawn = random.normal(finite.mean(), finite.std(), value.shape)
    drawn = np.clip(drawn, finite.min(), finite.max())
    drawn = drawn if "float" in value.dtype.name else np.rint(drawn)
    return np.asarray(np.where(np.isfinite(wide), drawn, wide).astype(value.dtype))


def _copy(network: Network) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(network.model)
    return model
