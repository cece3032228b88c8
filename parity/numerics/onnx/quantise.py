"""Putting QuantizeLinear and DequantizeLinear pairs into a graph, as TensorRT wants them.

Quantisation is symmetric: one scale for each activation, and one for each output channel of a
weight. Biases stay in float32.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper, version_converter

from parity.arrays import Array, Tensors
from parity.errors import UnsupportedError
from parity.numerics.onnx.conversions import code_type
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, is_float
from parity.numerics.onnx.kinds import DEQUANTISING, MOVEMENT, PRODUCTS, QUANTISERS, QUANTISING
from parity.numerics.onnx.network import Network, attribute, element_type, node_name
from parity.precisions import PRECISIONS, Codes, Precision


def _codes(precision: Precision) -> Codes:
    codes = PRECISIONS[precision].codes
    assert codes is not None
    return codes


def products(network: Network) -> list[NodeProto]:
    """The nodes that can run quantised."""
    return [
        node
        for node in network.nodes
        if node.op_type in PRODUCTS
        and network.is_live(node)
        and network.types.get(node.input[0], TensorProto.FLOAT) == TensorProto.FLOAT
    ]


def activations(source: Interpreter) -> list[str]:
    """The computed operands of those nodes, which need calibrating."""
    operands = (name for node in products(source.network) for name in node.input[:2])
    return [name for name in dict.fromkeys(operands) if name not in source.constants]


def quantise(
    source: Interpreter,
    precision: Precision,
    ranges: Mapping[str, float],
    keep: Collection[str] = (),
) -> Network:
    """Quantise both operands of every product not in ``keep``, given each activation's range."""
    largest, opset = _codes(precision).largest, _codes(precision).opset
    writer = Writer(source, precision, {name: r / largest for name, r in ranges.items()})
    quantised = {n.output[0] for n in products(source.network) if node_name(n) not in keep}
    for node in source.network.nodes:
        writer.add(node, product=node.output[0] in quantised)
    return _upgraded(writer.finish(), opset)


def with_exact_weights(quantised: Interpreter, feeds: Tensors) -> Tensors:
    """The result if the activations are quantised, but the weights' Q/DQ nodes are ignored."""

    def skip(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        weight = node.op_type in QUANTISERS and not quantised.network.is_live(node)
        return operands[:1] if weight and is_float(operands[0]) else compute(operands)

    return quantised.run(feeds, skip)


def without_quantisers(quantised: Interpreter, feeds: Tensors) -> Tensors:
    """The result if no Q/DQ pair rounds. One that starts at 0 still clips, as it may be a ReLU."""
    passed: set[str] = set()

    def skip(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        if node.op_type in QUANTISING:
            passed.add(node.output[0])
            x, scale, zero = operands[0], operands[1:2], operands[2] if operands[2:] else None
            dtype = code_type(quantised.network, node, zero)
            limits = (
                np.iinfo(dtype) if dtype.kind in "iu" and scale and scale[0].size == 1 else None
            )
            if limits and (0 if zero is None else zero.item()) == limits.min:
                return [np.clip(x, 0, scale[0].item() * (int(limits.max) - int(limits.min)))]
            return [x, *(compute(operands)[1:] if node.output[1:] else ())]
        if node.op_type in MOVEMENT and passed.intersection(node.input):
            passed.update(node.output)
        skipped = node.op_type in DEQUANTISING and node.input[0] in passed
        return operands[:1] if skipped else compute(operands)

    return quantised.run(feeds, skip)


def rounded(
    node: NodeProto, operand: int, values: Array, precision: Precision, reach: float | None
) -> Array:
    """A product's operand after its Q/DQ pair. ``reach`` is its range, or None for a weight."""
    largest = _codes(precision).largest
    peaks = channel_peaks(values, channel_axis(node, operand)) if reach is None else np.array(reach)
    scale = np.asarray(np.where(peaks > 0, peaks / largest, 1.0), np.float32)
    if grid := _codes(precision).format:
        return np.asarray(grid.round(np.clip(values / scale, -largest, largest)) * scale)
    return np.asarray(np.clip(np.rint(values / scale), -largest - 1, largest) * scale)


class Writer:
    """Copies a graph node by node, quantising the tensors that it is told to."""

    def __init__(
        self, source: Interpreter, precision: Precision, scales: Mapping[str, float]
    ) -> None:
        self._source = source
        self._code = helper.tensor_dtype_to_np_dtype(element_type(precision))
        self._largest = _codes(precision).largest
        self._scales = scales
        self._done: dict[tuple[str, int | None], str] = {}
        self._nodes: list[NodeProto] = []
        self._weights: list[TensorProto] = []

    def add(
        self,
        original: NodeProto,
        *,
        product: bool,
        inputs: Collection[str] = (),
        outputs: Collection[str] = (),
    ) -> None:
        """Add a node, with a ``product``'s two operands and the named tensors quantised."""
        node = NodeProto()
        node.CopyFrom(original)
        for index, name in enumerate(original.input):
            # A weight that reaches the builder as a tensor is calibrated like any other.
            operand, read = product and index < 2, name in inputs and name in self._scales
            if operand and name in self._source.constants and not read:
                node.input[index] = self._weight(name, channel_axis(node, index))
            elif read or (operand and name in self._scales):
                node.input[index] = self._pair(name, name, np.array(self._scales[name]), None)
        if product and "Conv" in node.op_type:
            self._state_kernel(node, original.input[1])
        self._nodes.append(node)
        for index, name in enumerate(original.output):
            if name in outputs and name in self._scales:
                node.output[index] = f"{name}/exact"
                self._pair(name, node.output[index], np.array(self._scales[name]), None)
                self._nodes[-1].output[0] = self._done[name, None] = name

    def finish(self) -> Network:
        """The new graph."""
        return self._source.network.rebuilt(self._nodes, self._weights).pruned()

    def _state_kernel(self, node: NodeProto, weight: str) -> None:
        """TensorRT 8 cannot see the kernel's shape through a quantiser."""
        stated = any(entry.name == "kernel_shape" for entry in node.attribute)
        if not stated and weight in self._source.constants:
            shape = self._source.constants[weight].shape[2:]
            node.attribute.append(helper.make_attribute("kernel_shape", shape))

    def _weight(self, name: str, axis: int | None) -> str:
        values = self._source.constants[name]
        axis = None if axis is None or values.ndim < 2 else axis % values.ndim
        if (name, axis) not in self._done:
            others = tuple(other for other in range(values.ndim) if other != axis)
            copy = f"{name}/{axis}/weight"  # TensorRT wants an initializer, not a computed value
            self._weights.append(numpy_helper.from_array(values, copy))
            self._pair(name, copy, np.abs(values).max(axis=others) / self._largest, axis)
        return self._done[name, axis]

    def _pair(self, name: str, tensor: str, scale: Array, axis: int | None) -> str:
        if (name, axis) not in self._done:
            scale = np.asarray(np.where(scale > 0, scale, 1.0), np.float32)
            settings = [f"{tensor}/scale", f"{tensor}/zero"]
            self._weights.append(numpy_helper.from_array(scale, settings[0]))
            zero = np.zeros(scale.shape, self._code)
            self._weights.append(numpy_helper.from_array(zero, settings[1]))
            for op in ("QuantizeLinear", "DequantizeLinear"):
                result = f"{tensor}/{op}"
                self._nodes.append(
                    helper.make_node(op, [tensor, *settings], [result], result, axis=axis)
                )
                tensor = result
            self._done[name, axis] = tensor
        return self._done[name, axis]


def channel_axis(node: NodeProto, operand: int) -> int | None:
    """The axis of a weight along which the output's channels lie."""
    if operand == 0:
        return None
    if node.op_type == "Gemm":
        return 0 if attribute(node, "transB", 0) else 1
    return {"Conv": 0, "ConvTranspose": 1, "MatMul": -1}[node.op_type]


def channel_peaks(weight: Array, axis: int | None) -> Array:
    """The largest magnitude in each channel along ``axis``, in a shape that broadcasts.

    Without an axis, and for a vector, it is that of the whole weight.
    """
    kept = None if axis is None or weight.ndim < 2 else axis % weight.ndim
    others = tuple(other for other in range(weight.ndim) if other != kept)
    return np.asarray(np.abs(weight).max(others, keepdims=True, initial=0))


def _upgraded(network: Network, opset: int) -> Network:
    if network.opset >= opset:
        return network
    try:
        model = version_converter.convert_version(network.model, opset)
    except (RuntimeError, version_converter.ConvertError) as error:
        raise UnsupportedError(f"this needs opset {opset}; export at that: {error}") from None
    model.ir_version = max(model.ir_version, 9)
    return Network(model)
