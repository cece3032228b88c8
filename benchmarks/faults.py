"""Faults to plant in an ONNX graph, each the kind of slip that a converter or a kernel makes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from parity.arrays import Array, Tensors
from parity.numerics.onnx.kinds import PRODUCTS
from parity.numerics.onnx.network import Network


class NotApplicableError(Exception):
    """The graph has nothing in which this fault could sit."""


class Editor:
    """A copy of a static graph, with the means to damage it.

    ``earlier`` are its outputs for some other input, which give the shapes and the stale values.
    """

    def __init__(self, network: Network, earlier: Tensors) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(network.model)
        self._graph = self.model.graph
        self._output = network.outputs[0]
        self.earlier = earlier[self._output]

    def node(self, *ops: str, where: Callable[[NodeProto], object] = bool) -> NodeProto:
        """The first node of one of these kinds."""
        for node in self._graph.node:
            if node.op_type in ops and where(node):
                return node  # type: ignore[no-any-return]
        raise NotApplicableError

    def change(self, name: str, how: Callable[[Array], Array]) -> None:
        """Replace a stored weight."""
        for entry in self._graph.initializer:
            if entry.name == name:
                old = numpy_helper.to_array(entry)
                entry.CopyFrom(numpy_helper.from_array(how(old.copy()).astype(old.dtype), name))
                return
        raise NotApplicableError

    def kernel(self, how: Callable[[Array], Array], *ops: str) -> None:
        """Replace the first product's weights."""
        self.change(self.node(*(ops or PRODUCTS)).input[1], how)

    def bias(self, how: Callable[[Array], Array]) -> None:
        """Replace the first bias, or the first batch norm's shift."""
        names = (entry.name for entry in self._graph.initializer)
        self.change(next((name for name in names if name.endswith(("bias", "beta"))), ""), how)

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        """Store a new weight."""
        name = f"planted{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def before(self, node: NodeProto, op: str, *operands: str, **attributes: Any) -> None:
        """Pass a node's first input through one more node."""
        new = helper.make_node(op, [node.input[0], *operands], ["planted"], **attributes)
        self._graph.node.insert(list(self._graph.node).index(node), new)
        node.input[0] = "planted"

    def after(self, op: str, *operands: str, **attributes: Any) -> None:
        """Pass the first output through one more node."""
        inner = f"unspoiled{len(self._graph.node)}"
        for node in self._graph.node:
            for names in (node.input, node.output):
                names[:] = [inner if name == self._output else name for name in names]
        self._graph.node.append(
            helper.make_node(op, [inner, *operands], [self._output], **attributes)
        )

    def rearrange(self, axis: int, changes: dict[int, int]) -> None:
        """Fill some positions along an axis of the output from others."""
        if self.earlier.ndim <= max(axis, -axis - 1) or self.earlier.shape[axis] < 2:
            raise NotApplicableError
        order = np.arange(self.earlier.shape[axis])
        order[list(changes)] = order[list(changes.values())]
        self.after("Gather", self.constant(order, np.int64), axis=axis % self.earlier.ndim)

    def overwrite(self, cells: slice, values: Array | float) -> None:
        """Replace some cells of the flattened output."""
        keep, put = np.ones(self.earlier.size), np.zeros(self.earlier.size)
        keep[cells], put[cells] = 0, values
        self.after("Mul", self.constant(keep.reshape(self.earlier.shape)))
        self.after("Add", self.constant(put.reshape(self.earlier.shape)))


def _get(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def _set(node: NodeProto, op: str | None = None, **attributes: Any) -> None:
    """Change a node's kind or attributes. None removes an attribute."""
    merged = {entry.name: _get(node, entry.name) for entry in node.attribute} | attributes
    node.CopyFrom(
        helper.make_node(op or node.op_type, node.input, node.output, node.name, **merged)
    )


def _zeroed(index: Any) -> Callable[[Array], Array]:
    def zero(values: Array) -> Array:
        values[index if isinstance(index, tuple) else np.unravel_index(index, values.shape)] = 0
        return values

    return zero


def _padded(editor: Editor, *ops: str) -> tuple[NodeProto, list[int]]:
    node = editor.node(*ops, where=lambda node: any(_get(node, "pads", ())))
    return node, _get(node, "pads")


def _padding_on_one_side(editor: Editor) -> None:
    node, (top, left, bottom, right) = _padded(editor, "Conv", "ConvTranspose", "AveragePool")
    _set(node, pads=[top + bottom, left + right, 0, 0])


def _padding_by_reflection(editor: Editor) -> None:
    node, (top, left, bottom, right) = _padded(editor, "Conv")
    _set(node, pads=[0] * 4)
    amounts = editor.constant([0, 0, top, left, 0, 0, bottom, right], np.int64)
    editor.before(node, "Pad", amounts, mode="reflect")


def _wrong_epsilon(editor: Editor) -> None:
    node = editor.node("BatchNormalization")  # Keras's default for everyone else's, or the reverse
    _set(node, epsilon=1e-3 if _get(node, "epsilon") < 1e-4 else 1e-5)


def _relu6(editor: Editor) -> None:
    editor.before(editor.node("Relu"), "Min", editor.constant(6))


def _stale_tail(editor: Editor) -> None:
    cells = slice(-max(editor.earlier.size // 32, 1), None)
    editor.overwrite(cells, editor.earlier.ravel()[cells])


def _one_cell(editor: Editor) -> None:
    middle = editor.earlier.size // 2
    editor.overwrite(slice(middle, middle + 1), 0.0)


def _statistic(index: int, how: Callable[[Array], Array]) -> Callable[[Editor], None]:
    return lambda editor: editor.change(editor.node("BatchNormalization").input[index], how)


_CONVOLUTIONS = ("Conv", "ConvTranspose")

FAULTS: dict[str, Callable[[Editor], None]] = {
    "flipped kernel": lambda e: e.kernel(lambda w: w[..., ::-1, ::-1], *_CONVOLUTIONS),
    "transposed kernel": lambda e: e.kernel(lambda w: w.swapaxes(2, 3), *_CONVOLUTIONS),
    "one tap dropped": lambda e: e.kernel(_zeroed((0, slice(None), 0, 0)), *_CONVOLUTIONS),
    "one weight dropped": lambda e: e.kernel(_zeroed(1)),
    "last input channel dropped": lambda e: e.kernel(_zeroed((slice(None), -1)), "Conv", "Gemm"),
    "bias dropped": lambda e: e.bias(np.zeros_like),
    "one bias dropped": lambda e: e.bias(_zeroed(0)),
    "bias added twice": lambda e: e.bias(lambda b: 2 * b),
    "bias shifted by a channel": lambda e: e.bias(lambda b: np.roll(b, 1)),
    "padding on one side": _padding_on_one_side,
    "padding not with zeros": _padding_by_reflection,
    "padding counted in a mean": lambda e: _set(_padded(e, "AveragePool")[0], count_include_pad=1),
    "wrong epsilon": _wrong_epsilon,
    "gamma ignored": _statistic(1, np.ones_like),
    "variance without its root": _statistic(4, np.square),
    "activation dropped": lambda e: _set(e.node("Relu"), "Identity"),
    "leaky ReLU for ReLU": lambda e: _set(e.node("Relu"), "LeakyRelu", alpha=0.01),
    "ReLU6 for ReLU": _relu6,
    "mean for maximum": lambda e: _set(e.node("MaxPool"), "AveragePool", dilations=None),
    "softmax on another axis": lambda e: _set(e.node("Softmax"), axis=0),
    "subtraction for addition": lambda e: _set(e.node("Add"), "Sub"),
    "1% scale": lambda e: e.after("Mul", e.constant(1.01)),
    "wrong border": lambda e: e.rearrange(-1, {-1: -2}),
    "swapped rows": lambda e: e.rearrange(0, {0: 1, 1: 0}),
    "swapped channels": lambda e: e.rearrange(1, {0: 1, 1: 0}),
    "stale output": lambda e: e.overwrite(slice(None), e.earlier.ravel()),
    "stale last tile": _stale_tail,
    "one element unwritten": _one_cell,
}
"""Each takes an editor of a graph that mx.onnx exported, which keeps ops as the case wrote them."""
