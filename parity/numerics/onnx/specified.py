"""A second opinion on what an ONNX graph computes, since ONNX Runtime has faults too.

Each unusual node also runs on ONNX's reference evaluator. Where the two differ, the specification
is asked: its formulas for shapes and padding, its definition of the op, and exact arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnx.inliner
from onnx import NodeProto, helper, numpy_helper

from parity.arrays import Array, Tensors, widen
from parity.errors import EmulationError, InputError
from parity.numerics.metrics import peak
from parity.numerics.onnx.evaluator import evaluate
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, is_float
from parity.numerics.onnx.kinds import MOVEMENT, POINTWISE, QUANTISERS, RANDOM
from parity.numerics.onnx.network import (
    Network,
    attribute,
    known_shape,
    node_name,
    reads,
    subgraphs,
    writes,
)

# Every model has these, so a fault in them would not have lasted.
_COMMON = (MOVEMENT - {"Pad"}) | POINTWISE | QUANTISERS | RANDOM | {"CastLike", "Constant"}
_COMMON |= {"Gemm", "GlobalAveragePool", "LayerNormalization", "MatMul", "ReduceMean", "Softmax"}
_COMMON_IF_PLAIN = frozenset({"Conv", "MaxPool"})
# These loop over elements in Python, so they are asked only about small tensors.
_SLOW = frozenset(
    {"AveragePool", "ConvTranspose", "GridSample", "LRN", "LpPool", "MaxPool", "Resize", "RoiAlign"}
    | {"DeformConv", "NonMaxSuppression"}
)
_SMALL = 20_000
_DROPS_EMPTY_WINDOWS = 22
_ALIKE = 1e-4  # of the largest value


@dataclass
class Opinion:
    """The graph's outputs, and the nodes on which ONNX Runtime and the evaluator differ."""

    outputs: Tensors = field(default_factory=dict)
    """With ONNX Runtime's results for the ``disputed`` nodes."""
    corrected: list[str] = field(default_factory=list)
    """Where the specification shows ONNX Runtime to be wrong."""
    disputed: list[str] = field(default_factory=list)
    """Where nothing decides."""
    otherwise: Tensors = field(default_factory=dict)
    """The outputs with the evaluator's results for those, and where the two only round apart."""


def second_opinion(graph: Interpreter, feeds: Tensors, *, of_rounding: bool) -> Opinion:
    """It has no outputs unless some node is in doubt.

    With ``of_rounding``, a difference in the last places counts too, since either may be nearer.
    """
    found, rounded = Opinion(), []

    def run(*, evaluator_wins: bool) -> Tensors:
        def ask(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            own = compute(operands)
            if (other := _other_result(graph, node, operands, own)) is None:
                return own
            if _alike(own, other, _last_places(operands[0])):
                rounded.append(not all(map(np.array_equal, own, other)))
                return other if evaluator_wins else own
            decided = _decision(graph, node, operands, own, other)
            if decided is not own and not evaluator_wins:
                listed = found.disputed if decided is None else found.corrected
                listed.append(f"{node_name(node)!r} ({node.op_type})")
            return decided or (other if evaluator_wins else own)

        return graph.run(feeds, ask)

    if any(map(_is_unusual, graph.network.nodes)):
        outputs = run(evaluator_wins=False)
        found.outputs = outputs if found.corrected else {}
        if found.disputed or (of_rounding and any(rounded)):
            found.otherwise = run(evaluator_wins=True)
    return found


def _last_places(operand: Array) -> float:
    """What a logarithm or a difference inside an op may lose, however small its result is."""
    if not isinstance(operand, np.ndarray) or operand.dtype.kind != "f":
        return 0.0
    return 4 * float(np.finfo(operand.dtype).eps) * min(peak(np.nan_to_num(operand)), 1)


def _is_unusual(node: NodeProto) -> bool:
    if node.op_type in _COMMON_IF_PLAIN:
        padded = any(e.name == "auto_pad" and e.s not in (b"", b"NOTSET") for e in node.attribute)
        return padded or bool(attribute(node, "ceil_mode", 0)) or len(writes(node)) > 1
    return node.op_type not in _COMMON and not subgraphs(node)


def _other_result(
    graph: Interpreter, node: NodeProto, operands: Operands, own: Operands
) -> Operands | None:
    """The result to hold against ONNX Runtime's, if the node is worth that and one can be had."""
    if not (operands and _is_unusual(node)) or not all(
        isinstance(value, np.ndarray) for value in own
    ):
        return None
    if _keeps_empty_windows(graph.network, node):
        return [_with_empty_windows(node, operands[0], own[0]), *own[1:]]
    if node.op_type in _SLOW and _work(node, operands, own) > _SMALL:
        return None
    return _like(own, evaluate(node, graph.network.model, _named(node, operands)))


def _work(node: NodeProto, operands: Operands, results: Operands) -> int:
    return int((operands[1] if node.op_type == "NonMaxSuppression" else results[0]).size)


def _decision(
    graph: Interpreter, node: NodeProto, operands: Operands, own: Operands, other: Operands
) -> Operands | None:
    """Whichever of the two results the specification bears out."""
    if _keeps_empty_windows(graph.network, node):
        return other
    alone = _alone(graph.network, node, operands)
    shapes = [*map(known_shape, onnx.shape_inference.infer_shapes(alone).graph.output)]
    fitting = [side for side in (own, other) if [[*value.shape] for value in side] == shapes]
    if len(fitting) == 1:
        return fitting[0]
    for third in _third_results(alone, operands, own, other):
        agreeing = (side for side in (own, other) if third and _alike(side, third))
        if decided := next(agreeing, None):
            return decided
    return None


def _third_results(
    alone: onnx.ModelProto, operands: Operands, own: Operands, other: Operands
) -> Iterator[Operands | None]:
    node = alone.graph.node[0]
    named = _named(node, operands)
    for rewrite in (_with_stated_padding, _with_function_body):
        with suppress(EmulationError, InputError, RuntimeError, ValueError):
            if (same := rewrite(alone, operands)) is not None:
                yield _like(own, [*Interpreter(Network(same)).run(named).values()])
    # One of them may only have overflowed or rounded, and agree with the other in float64.
    exact = [value.astype(np.float64) if is_float(value) else value for value in operands]
    evaluated = _like(own, evaluate(node, alone, _named(node, exact)))
    yield None if evaluated is None or _alike(evaluated, other) else evaluated
    with suppress(EmulationError):
        computed = _like(own, (wide := Interpreter(Network(alone))).compute(node, exact))
        yield None if wide.evaluated or computed is None or _alike(computed, own) else computed


def _with_function_body(alone: onnx.ModelProto, operands: Operands) -> onnx.ModelProto | None:
    node = alone.graph.node[0]
    ops = [(node.domain, node.op_type)]
    body = onnx.inliner.inline_selected_functions(alone, ops, inline_schema_functions=True)
    return None if any(inner.op_type == node.op_type for inner in body.graph.node) else body


def _with_stated_padding(alone: onnx.ModelProto, operands: Operands) -> onnx.ModelProto | None:
    """A convolution or pool with the ``pads`` that ``auto_pad`` stands for."""
    node = alone.graph.node[0]
    stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    mode = stated.pop("auto_pad", b"")
    if not mode.startswith(b"SAME") or node.op_type == "ConvTranspose":
        return None
    sizes, kernel = np.array(operands[0].shape[2:]), stated.get("kernel_shape")
    strides, dilations = (np.array(stated.get(key, 1)) for key in ("strides", "dilations"))
    extent = (np.array(kernel or operands[1].shape[2:]) - 1) * dilations + 1
    total = np.maximum((-(-sizes // strides) - 1) * strides + extent - sizes, 0)
    before = (total + (mode == b"SAME_LOWER")) // 2
    stated["pads"] = np.concatenate([before, total - before]).tolist()
    same = onnx.ModelProto()
    same.CopyFrom(alone)
    same.graph.node[0].CopyFrom(helper.make_node(node.op_type, node.input, node.output, **stated))
    return same


def _alone(network: Network, node: NodeProto, operands: Operands) -> onnx.ModelProto:
    """The node as a model, in which the small operands are stored, since shapes depend on them."""
    inputs, stored = [], []
    for name, value in _named(node, operands).items():
        if isinstance(value, np.ndarray):
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            inputs.append(helper.make_tensor_value_info(name, kind, value.shape))
            stored += [numpy_helper.from_array(value, name)] if value.size <= 16 else []
    outputs = [helper.make_empty_tensor_value_info(name) for name in writes(node)]
    graph = helper.make_graph([node], "node", inputs, outputs, stored)
    return helper.make_model(graph, opset_imports=network.model.opset_import, ir_version=10)


def _named(node: NodeProto, operands: Operands) -> dict[str, Array]:
    return dict(zip(reads(node), operands, strict=True))


def _like(own: Operands, results: Operands | None) -> Operands | None:
    """Other results in the dtypes of ONNX Runtime's."""
    if results is None or len(results) != len(own):
        return None
    pairs = zip(results, own, strict=True)
    return [np.asarray(widen(np.asarray(value)), mine.dtype) for value, mine in pairs]


def _alike(ours: Operands, theirs: Operands, slack: float = 0.0) -> bool:
    def alike(one: Array, other: Array) -> bool:
        if one.shape != other.shape or one.dtype.kind != "f":
            return np.array_equal(one, other)
        atol = slack + _ALIKE * min(peak(side[np.isfinite(side)]) for side in (one, other))
        return np.allclose(one, other, rtol=_ALIKE, atol=atol, equal_nan=True)

    return all(map(alike, ours, theirs))


def _keeps_empty_windows(network: Network, node: NodeProto) -> bool:
    """Both drop them in every opset."""
    ceil = node.op_type == "MaxPool" and attribute(node, "ceil_mode", 0)
    return bool(ceil) and network.opset < _DROPS_EMPTY_WINDOWS


def _with_empty_windows(node: NodeProto, source: Array, pooled: Array) -> Array:
    """Before opset 22, ceil mode keeps a last window that lies wholly in the padding."""
    stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    if stated.get("auto_pad", b"NOTSET") != b"NOTSET" or pooled.dtype.kind != "f":
        return pooled
    rank = source.ndim - 2
    strides, dilations = (np.array(stated.get(key, 1)) for key in ("strides", "dilations"))
    padded = source.shape[2:] + np.reshape(stated.get("pads", [0] * 2 * rank), (2, rank)).sum(0)
    extent = (np.array(stated["kernel_shape"]) - 1) * dilations + 1
    missing = -((extent - padded) // strides) + 1 - pooled.shape[2:]
    widths = [(0, 0), (0, 0), *((0, max(count, 0)) for count in missing)]
    return np.pad(pooled, widths, constant_values=np.finfo(pooled.dtype).min)
