"""Rounding inside nodes that hold many products: recurrent layers, and control flow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from parity.arrays import Array
from parity.formats import Format
from parity.numerics.onnx.kinds import MOVEMENT, PRODUCTS
from parity.numerics.onnx.network import attribute, reads, subgraphs

Run = Callable[[NodeProto, list[Any]], list[Any]]
"""Computes any node from its operands."""

FIRST_OPSET = 9
"""The first that has the ops by which a body rounds."""

_LARGEST_ROUNDED = 1e30  # beyond it, the rounding's own product would overflow


class Rounding(Protocol):
    """One emulated run's errors."""

    def stored(self, value: Array) -> Array:
        """A tensor as it is kept between kernels."""

    def factor(self, value: Array) -> Array:
        """A tensor as a product reads it."""

    def summing(self, terms: float, mean_square: Array) -> Array:
        """The error of adding so many products, whose running sum has this mean square."""

    def approximated(self, value: Array) -> Array:
        """The result of tanh or its like, as a fast implementation gives it."""


def recurrence(node: NodeProto, operands: list[Any], run: Run, rounding: Rounding) -> list[Array]:
    """The outputs of an LSTM, GRU or RNN that is run one step at a time, with its state rounded."""
    named = dict(zip(reads(node), operands, strict=True))
    x, w, r, bias, lengths, *rest = (named.get(name) for name in [*node.input, *[""] * 8][:8])
    assert x is not None
    assert w is not None
    assert r is not None
    x, w, r = map(rounding.factor, (x, w, r))
    steps, batch, hidden = *x.shape[:2], r.shape[2]
    count = 2 if node.op_type == "LSTM" else 1
    states = [
        np.zeros((len(w), batch, hidden), "f4") if s is None else s.copy() for s in rest[:count]
    ]
    bias = np.zeros((len(w), 2 * w.shape[1]), "f4") if bias is None else bias
    peepholes = [] if rest[2] is None else [rest[2]]
    y = np.zeros((steps, len(w), batch, hidden), "f4")
    for side in range(len(w)):
        own, step = slice(side, side + 1), _one_step(node, side, len(w), bool(peepholes))
        backwards = side or any(a.name == "direction" and a.s == b"reverse" for a in node.attribute)
        energy = np.mean(x**2) * (w[side] ** 2).sum(1) + (r[side] ** 2).sum(1) / 4
        for time in reversed(range(steps)) if backwards else range(steps):
            noisy = bias[own].copy()  # through which each gate's sum gets its error
            noisy[0, : len(energy)] += rounding.summing(x.shape[2] + hidden, energy / 2)
            before = [rounding.factor(states[0][own]), *(state[own] for state in states[1:])]
            given = [
                x[time : time + 1],
                w[own],
                r[own],
                noisy,
                *before,
                *(p[own] for p in peepholes),
            ]
            running = np.full(batch, True) if lengths is None else time < lengths
            for state, new in zip(states, run(step, given), strict=True):
                state[side, running] = rounding.stored(rounding.approximated(new))[0, running]
            y[time, side, running] = states[0][side, running]
    return [value for name, value in zip(node.output, [y, *states], strict=False) if name]


def _one_step(node: NodeProto, side: int, sides: int, peepholes: bool) -> NodeProto:
    """One direction of the node, which takes its state and gives only the next one."""
    stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    stated.pop("direction", None)
    if functions := stated.get("activations"):
        each = len(functions) // sides
        stated["activations"] = functions[side * each : (side + 1) * each]
    states = ["h", "c"] if node.op_type == "LSTM" else ["h"]
    inputs = ["x", "w", "r", "b", "", *states, *["p"] * peepholes]
    outputs = ["", *(f"{next(filter(None, node.output))}/step {side}/{name}" for name in states)]
    return helper.make_node(node.op_type, inputs, outputs, **stated)


def can_step(node: NodeProto) -> bool:
    """Whether ``recurrence`` can take the node apart."""
    parameters = any(entry.name.startswith("activation_") for entry in node.attribute)
    return not parameters and not attribute(node, "layout", 0)


def with_rounded_bodies(
    node: NodeProto, floats: set[str], factors: Format, storage: Format, shift: float
) -> NodeProto:
    """A copy of an If, Loop or Scan whose bodies round what they compute. ``floats`` can be."""
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.output[:] = [
        name and f"{name}/{factors.bits}/{storage.bits}/{shift}" for name in node.output
    ]
    _round_bodies(copy, floats, factors, storage, shift)
    return copy


def _round_bodies(
    node: NodeProto, floats: set[str], factors: Format, storage: Format, shift: float
) -> None:
    for body in subgraphs(node):
        nodes: list[NodeProto] = []
        for inner in body.node:
            _round_bodies(inner, floats, factors, storage, shift)
            result, product = inner.output[0], inner.op_type in PRODUCTS | {"Einsum"}
            for index, name in enumerate(inner.input[:2] if product else ()):
                if name in floats:
                    inner.input[index] = f"{result}/factor {index}"
                    nodes += _rounding_nodes(name, inner.input[index], factors.bits, shift)
            nodes.append(inner)
            if result in floats and inner.op_type not in MOVEMENT | {"Constant"}:
                inner.output[0] = f"{result}/exact"
                # A product's running sum is rounded many times, which costs about two bits.
                nodes += _rounding_nodes(inner.output[0], result, storage.bits - 2 * product, shift)
        rewritten = onnx.GraphProto(node=nodes)
        del body.node[:]
        body.node.extend(rewritten.node)


def _rounding_nodes(source: str, result: str, bits: int, shift: float) -> list[NodeProto]:
    """Veltkamp's splitting: with c = x * (2**s + 1), c - (c - x) is x without its last s bits."""
    constants = {"shift": shift, "split": 2.0 ** (24 - bits) + 1, "largest": _LARGEST_ROUNDED}
    steps = [
        ("Mul", "x", "source shift"),
        ("Mul", "c", "x split"),
        ("Sub", "rest", "c x"),
        ("Sub", "high", "c rest"),
        ("Div", "rounded", "high shift"),
        ("Abs", "size", "source"),
        ("Less", "fits", "size largest"),
        ("Where", "result", "fits rounded source"),
    ]

    def name(word: str) -> str:
        return {"source": source, "result": result}.get(word, f"{result}/{word}")

    values = {key: numpy_helper.from_array(np.array(v, "f4")) for key, v in constants.items()}
    return [
        *(helper.make_node("Constant", [], [name(key)], value=v) for key, v in values.items()),
        *(helper.make_node(op, [*map(name, ins.split())], [name(out)]) for op, out, ins in steps),
    ]


def float_tensors(graph: onnx.GraphProto) -> set[str]:
    """The float32 tensors of a graph whose shapes have been inferred, and of all its bodies."""
    described = (*graph.input, *graph.value_info, *graph.output)
    found = {e.name for e in described if e.type.tensor_type.elem_type == TensorProto.FLOAT}
    found |= {entry.name for entry in graph.initializer if entry.data_type == TensorProto.FLOAT}
    return found.union(*(float_tensors(body) for node in graph.node for body in subgraphs(node)))
