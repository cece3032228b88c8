"""An ONNX model, with the facts about its graph that conversion and emulation share."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Iterable
from copy import copy
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, TensorProto, ValueInfoProto, helper

from parity.arrays import digest
from parity.errors import InputError
from parity.numerics.onnx.kinds import (
    DEQUANTISING,
    MEASURES,
    MOVEMENT,
    NO_ARITHMETIC,
    QUANTISERS,
    QUANTISING,
)
from parity.numerics.onnx.tensorrt_ops import for_inference
from parity.precisions import PRECISIONS, QUANTISED, Precision

# From this operand on, an op's floats are settings and not data, so they keep full precision.
_FIRST_SETTING = dict.fromkeys(("Resize", "Upsample", "Pow", "Dropout", *QUANTISERS), 1) | {
    "NonMaxSuppression": 2,
    "Range": 0,
}

_QUANTISED_OPS = QUANTISERS | {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
_SMALL_WEIGHT = 1024  # shapes, axes and scales, whose values inference reads
_LARGEST_FILE = 1_900_000_000  # protobuf ends at 2 GiB


def is_data(node: NodeProto, position: int) -> bool:
    """Whether this operand is held in the precision that the graph runs in."""
    return position < _FIRST_SETTING.get(node.op_type, len(node.input))


def element_type(precision: Precision) -> int:
    """The type of a graph's tensors at this precision, or of its quantisers' results."""
    return int(TensorProto.DataType.Value(PRECISIONS[precision].onnx_type or "FLOAT"))


def element_types(precision: Precision) -> list[int]:
    """That one, and the other types of code that are judged as this precision."""
    codes = PRECISIONS[precision].codes
    others = (getattr(TensorProto, name, -1) for name in (codes.alike if codes else ()))
    return [element_type(precision), *others]


def node_name(node: NodeProto) -> str:
    """What users call the node: its name, or else that of its first output."""
    return str(node.name or node.output[0])


def layer_name(node: NodeProto) -> str:
    """What TensorRT's parser calls it."""
    return str(node.name or f"node_of_{node.output[0]}")


def attribute(node: NodeProto, name: str, default: int) -> int:
    """An integer attribute."""
    return next((entry.i for entry in node.attribute if entry.name == name), default)


def subgraphs(node: NodeProto) -> list[onnx.GraphProto]:
    """The bodies of an If, Loop or Scan."""
    return [entry.g for entry in node.attribute if entry.HasField("g")]


def reads(node: NodeProto) -> list[str]:
    """Every tensor that the node needs, with those that its bodies take from outside."""
    names = [name for name in node.input if name]
    for body in subgraphs(node):
        own = {entry.name for entry in (*body.input, *body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        used = [name for inner in body.node for name in reads(inner)]
        names += [name for name in used + [out.name for out in body.output] if name not in own]
    return list(dict.fromkeys(names))


def writes(node: NodeProto) -> list[str]:
    """Every tensor that the node computes. An optional output that is left out has no name."""
    return [name for name in node.output if name]


class Network:
    """A model that is read and never changed."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.outputs = [entry.name for entry in model.graph.output]
        stored = {entry.name for entry in model.graph.initializer}
        self.inputs: dict[str, ValueInfoProto] = {
            entry.name: entry for entry in model.graph.input if entry.name not in stored
        }
        self.producers = {name: node for node in model.graph.node for name in writes(node)}
        self.nodes = self._sorted(stored)

    @classmethod
    def load(cls, path: Path, *, weights: bool = True) -> Network:
        """Read a model, and with ``weights`` its external data too."""
        try:
            model = onnx.load(path, format="protobuf", load_external_data=weights)
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror or error}") from None
        except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"{path} is not a whole ONNX model: {error}") from None
        if not model.graph.output or not model.opset_import:
            raise InputError(f"{path} is not an ONNX model: it has no graph or no opset")
        return cls(model)

    @cached_property
    def _fits_one_file(self) -> bool:
        return sum(len(entry.raw_data) for entry in self.model.graph.initializer) < _LARGEST_FILE

    @cached_property
    def content_hash(self) -> str:
        """A hash of the graph and its weights."""
        parts = (
            [self.model] if self._fits_one_file else [self.outline(), *self.model.graph.initializer]
        )
        hashes = [digest(np.frombuffer(part.SerializeToString(), np.uint8)) for part in parts]
        return digest(hashes) if hashes[1:] else hashes[0]

    def save(self, path: Path) -> None:
        """Write the model, with its weights beside it if they are too large for one file."""
        if self._fits_one_file:
            onnx.save(self.model, path)
            return
        copy = onnx.ModelProto()
        copy.CopyFrom(self.model)  # saving takes the weights out
        onnx.save(copy, path, save_as_external_data=True, location=f"{path.name}.data")

    def outline(self) -> onnx.ModelProto:
        """A copy in which large weights are inputs. Inferring shapes on it takes little memory."""
        graph, small, inputs = self.model.graph, [], [*self.inputs.values()]
        for entry in graph.initializer:
            if math.prod(entry.dims) <= _SMALL_WEIGHT and not entry.external_data:
                small.append(entry)
            else:
                inputs.append(
                    helper.make_tensor_value_info(entry.name, entry.data_type, entry.dims)
                )
        return self._model_of((own for n in graph.node for own in for_inference(n)), inputs, small)

    def _model_of(
        self,
        nodes: Iterable[NodeProto],
        inputs: Iterable[ValueInfoProto],
        weights: list[TensorProto],
    ) -> onnx.ModelProto:
        """Another model with this one's outputs, opsets and functions."""
        graph = self.model.graph
        model = helper.make_model(
            helper.make_graph([*nodes], graph.name, [*inputs], graph.output),
            opset_imports=self.model.opset_import,
            ir_version=max(self.model.ir_version, 4),
            functions=self.model.functions,
        )
        for weight in weights:  # make_model would copy them a second time
            model.graph.initializer.add().CopyFrom(weight)
        return model

    def _sorted(self, stored: set[str]) -> list[NodeProto]:
        """The nodes that the outputs need, in an order in which they can run."""
        needs: dict[str, list[str]] = {}
        pending = list(self.outputs)
        while pending:
            name = pending.pop()
            if name in needs or name in stored or name in self.inputs:
                continue
            if name not in self.producers:
                raise InputError(f"the ONNX graph reads {name!r}, which nothing computes")
            needs[name] = reads(self.producers[name])
            pending += needs[name]
        try:
            order = [name for name in TopologicalSorter(needs).static_order() if name in needs]
        except CycleError:
            raise InputError("the ONNX graph has a cycle") from None
        return list({id(self.producers[n]): self.producers[n] for n in order}.values())

    @cached_property
    def live(self) -> frozenset[str]:
        """The tensors that depend on the inputs' values, and not just on their shapes."""
        found = set(self.inputs)
        for node in self.nodes:
            if node.op_type not in MEASURES and found.intersection(reads(node)):
                found.update(node.output)
        return frozenset(found - {""})

    def is_live(self, node: NodeProto) -> bool:
        """Whether the node works on the inputs' values."""
        return not self.live.isdisjoint(node.output)

    def needed_for(self, output: str, given: Container[str]) -> list[NodeProto]:
        """The nodes that compute a tensor from the ``given`` ones, in their order."""
        found, pending = set[int](), [output]
        while pending:
            place = self._places.get(pending.pop())
            if place is not None and place not in found:
                found.add(place)
                pending += (name for name in reads(self.nodes[place]) if name not in given)
        return [self.nodes[place] for place in sorted(found)]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, node in enumerate(self.nodes) for name in writes(node)}

    def inferred(self) -> onnx.GraphProto:
        """The graph's outline, with the types and shapes that ONNX can infer."""
        try:
            return onnx.shape_inference.infer_shapes(self.outline()).graph
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            return self.model.graph  # running it will name the node at fault

    @cached_property
    def described(self) -> dict[str, ValueInfoProto]:
        """The type and shape of each tensor, as far as ONNX can infer them."""
        graph = self.inferred()
        entries = (*graph.input, *graph.value_info, *graph.output)
        return {entry.name: copy(entry) for entry in entries}  # a copy keeps no graph alive

    @cached_property
    def types(self) -> dict[str, int]:
        """The element type of each tensor, as far as ONNX can infer it."""
        graph = self.inferred()
        described = (*graph.input, *graph.value_info, *graph.output)
        return {entry.name: entry.type.tensor_type.elem_type for entry in described} | {
            entry.name: entry.data_type for entry in graph.initializer
        }

    @cached_property
    def arithmetic(self) -> frozenset[str]:
        """The kinds of op that compute on floating-point data."""
        floats = (
            TensorProto.FLOAT,
            TensorProto.FLOAT16,
            TensorProto.BFLOAT16,
            TensorProto.DOUBLE,
            0,
        )
        return frozenset(
            node.op_type
            for node in self.nodes
            if self.is_live(node) and any(self.types.get(n, 0) in floats for n in reads(node))
        ).difference(NO_ARITHMETIC)

    @cached_property
    def precision(self) -> Precision:
        """The narrowest precision that the graph's own types or quantisers ask for."""
        if any(node.op_type in _QUANTISED_OPS for node in self._computing):
            coded = (node for node in self._computing if node.op_type in DEQUANTISING)
            codes = {self.types.get(node.input[0]) for node in coded}
            codes |= {
                self.types.get(n.output[0]) for n in self._computing if n.op_type in QUANTISING
            }
            found = (name for name in QUANTISED if not codes.isdisjoint(element_types(name)))
            return max(found, key=QUANTISED.index, default="int8")
        return self.float_precision

    @cached_property
    def float_precision(self) -> Precision:
        """The narrowest float type in which the graph computes, between any quantisers."""
        return next((name for name in reversed(self._typed) if PRECISIONS[name].narrow), "fp32")

    @property
    def _computing(self) -> list[NodeProto]:
        return [node for node in self.nodes if self.is_live(node) and node.op_type not in MOVEMENT]

    @property
    def _typed(self) -> list[Precision]:
        read = {self.types.get(name) for node in self._computing for name in reads(node)}
        return [name for name in PRECISIONS if element_type(name) in read]

    @property
    def has_empty_windows(self) -> bool:
        """Whether it may take the maximum of no values, as a pool does that overhangs its input."""
        pools = (node for node in self.nodes if node.op_type == "MaxPool")
        return any(
            entry.i or any(entry.ints)
            for n in pools
            for entry in n.attribute
            if entry.name in ("ceil_mode", "pads")
        )

    @property
    def foreign_ops(self) -> list[str]:
        """The kinds of op that neither ONNX, ONNX Runtime nor the model's functions define."""
        own = {(function.domain, function.name) for function in self.model.functions}
        return sorted(
            {
                node.op_type
                for node in self.nodes
                if (node.domain, node.op_type) not in own
                and node.domain != "com.microsoft"
                and node.op_type not in QUANTISERS
                and not onnx.defs.has(node.op_type, "" if node.domain == "ai.onnx" else node.domain)
            }
        )

    def layers_of(self, names: Collection[str]) -> dict[str, list[str]]:
        """What the nodes of these names compute, under the names that TensorRT gives them."""
        return {layer_name(node): writes(node) for node in self.nodes if node_name(node) in names}

    @property
    def opset(self) -> int:
        """The version of the standard operator set."""
        versions = (e.version for e in self.model.opset_import if e.domain in ("", "ai.onnx"))
        return int(max(versions, default=0))

    def rebuilt(self, nodes: list[NodeProto], added: list[TensorProto]) -> Network:
        """A network with the same inputs and outputs, other nodes, and the weights they read."""
        read = {name for node in nodes for name in reads(node)}.union(self.outputs)
        weights = [entry for entry in (*self.model.graph.initializer, *added) if entry.name in read]
        return Network(self._model_of(nodes, self.inputs.values(), weights))

    def pruned(self) -> Network:
        """The same network without the nodes and weights that no output needs."""
        return self.rebuilt(self.nodes, [])


def known_shape(entry: onnx.ValueInfoProto) -> list[int] | None:
    """None if the size of an axis is open."""
    axes = entry.type.tensor_type.shape.dim
    known = all(axis.HasField("dim_value") for axis in axes)
    return [axis.dim_value for axis in axes] if known else None


def sized(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> onnx.ModelProto:
    """Give the inputs these shapes, and drop the exporter's beliefs about all others, in place."""
    del model.graph.value_info[:]
    for entry in model.graph.output:
        entry.type.tensor_type.ClearField("shape")
    for entry in model.graph.input:
        axes = entry.type.tensor_type.shape.dim
        for axis, size in zip(axes, shapes.get(entry.name, ()), strict=False):
            axis.dim_value = size
    return model


def inferred_shapes(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    """The shapes that ONNX's formulas give to the outputs, for inputs of these shapes."""
    outputs = onnx.shape_inference.infer_shapes(sized(model, shapes), data_prop=True).graph.output
    return {entry.name: shape for entry in outputs if (shape := known_shape(entry))}
