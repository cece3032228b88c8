"""Giving the variables values, which yields concrete ops and shapes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from parity.arrays import Shape, Tensors
from parity.documents.model import first_error
from parity.errors import InputError, KeyPath, unknown
from parity.graph.flatten import FlatGraph, FlatNode
from parity.graph.inputs import Input
from parity.graph.ops.base import Op, Spec, WeightSpec
from parity.graph.schema import GraphSpec
from parity.graph.sizes import size_at
from parity.graph.stored import Stored
from parity.graph.vary import Binding, describe, substitute

MAX_ELEMENTS = 2**28
MAX_TOGETHER = 2**30

TO_NCHW = (0, 3, 1, 2)
TO_NHWC = (0, 2, 3, 1)


@dataclass(frozen=True)
class Step:
    """One node with concrete attributes."""

    node: FlatNode
    op: Op
    operands: tuple[Spec, ...]
    """The inputs as the op's definition sees them: NCHW if it works on channels."""
    weights: Mapping[str, WeightSpec]
    transposed: bool
    """Whether the case's tensors are NHWC where the op's definition is NCHW."""


@dataclass(frozen=True)
class Graph:
    """A graph in which every attribute and shape is known."""

    spec: GraphSpec
    steps: tuple[Step, ...]
    tensors: Mapping[str, Spec]
    outputs: tuple[str, ...]
    inputs: Mapping[str, Input]

    @cached_property
    def stored_batches(self) -> list[tuple[int, int]]:
        """The batches of these shapes that the inputs' files hold. Each seed picks one in turn."""
        return Stored(self.spec).batches({name: self.tensors[name].shape for name in self.inputs})

    @property
    def fillable(self) -> bool:
        """Whether the inputs can be had in these shapes, as those from files may not."""
        return bool(self.stored_batches) or not any(entry.file for entry in self.inputs.values())

    def feeds(self, seed: int) -> Tensors:
        """The input tensors that this seed gives."""
        batches, feeds = self.stored_batches, {}
        file, number = batches[seed % len(batches)] if batches else (0, seed)
        for name, entry in self.inputs.items():
            feeds[name] = entry.of_file(file).tensor(
                name,
                self.tensors[name].shape,
                seed=number if entry.file else seed,
                layout=self.spec.layout,
                folder=self.spec.folder,
            )
        return feeds


_REMEMBERED = 32
_recent: dict[tuple[int, str], tuple[FlatGraph, Graph]] = {}
"""The latest results of ``resolve``, since every stage of a check asks for the same graph."""


def resolve(flat: FlatGraph, binding: Binding) -> Graph:
    """Apply every shape rule. Raises InputError if the binding makes a shape impossible."""
    key = id(flat), repr(binding)  # an entry keeps its graph alive, so the id stays its own
    if (found := _recent.get(key)) is None:
        found = flat, _resolve(flat, binding)
        if len(_recent) >= _REMEMBERED:
            _recent.clear()
        _recent[key] = found
    return found[1]


def _resolve(flat: FlatGraph, binding: Binding) -> Graph:
    tensors: dict[str, Spec] = {}
    steps, inputs = [], {}
    held = 0
    at: KeyPath = ()
    try:
        for name, entry in flat.spec.inputs.items():
            at = ("inputs", name)
            shape = tuple(size_at(size, binding) for size in entry.shape)
            least = 1 if flat.nodes else 0  # a saved model may take an empty tensor
            if not all(type(size) is int and size >= least for size in shape):
                raise InputError(f"sizes should be positive integers; got {list(shape)}")
            inputs[name] = entry.bound(binding)
            if entry.image:
                entry.image.check(shape, flat.spec.layout)
            tensors[name] = _bounded(Spec(shape, entry.dtype))
            held = _together(held, [shape])
        for node in flat.nodes:
            at = node.at
            step, tensors[node.name] = _step(node, tensors, binding, flat.spec)
            steps.append(step)
            held = _together(held, [weight.shape for weight in step.weights.values()])
        at = ("outputs",)
        _together(held, [tensors[name].shape for name in flat.outputs])
    except InputError as error:
        where = f" (with {describe(binding):.200})" if binding else ""
        raise InputError(f"{error}{where}", at + error.at) from None
    return Graph(flat.spec, tuple(steps), tensors, flat.outputs, inputs)


def _step(
    node: FlatNode, tensors: Mapping[str, Spec], binding: Binding, graph: GraphSpec
) -> tuple[Step, Spec]:
    op = _op(node, binding)
    op = op.within(graph.dialect) if graph.dialect else op
    operands = tuple(tensors[name] for name in node.inputs)
    transposed = op.layout == "channels" and graph.layout == "NHWC" and len(operands[0].shape) == 4
    if transposed:
        operands = tuple(_permuted(spec, TO_NCHW) for spec in operands)
    try:
        for spec in operands:
            if spec.dtype not in op.dtypes:
                raise InputError(f"needs {' or '.join(op.dtypes)} inputs, not {spec.dtype}")
            if len(spec.shape) > op.max_rank:
                raise InputError(f"takes at most {op.max_rank} axes, not {len(spec.shape)}")
        result = _bounded(op.infer(operands))
        if op.work(operands, result) > MAX_TOGETHER:
            raise InputError(f"works on more than the limit of {MAX_TOGETHER:,} values on the way")
        weights = op.weights(operands)
        for weight in weights.values():
            _bounded(Spec(weight.shape))
    except InputError as error:
        raise InputError(f"{op.op} {node.label!r}: {error}") from None
    step = Step(node, op, operands, weights, transposed)
    return step, _permuted(result, TO_NHWC) if transposed else result


def _op(node: FlatNode, binding: Binding) -> Op:
    attributes = {key: substitute(value, binding) for key, value in node.attributes.items()}
    try:
        return node.written if attributes == node.attributes else node.op.model_validate(attributes)
    except ValidationError as error:
        cause, detail = first_error(error), error.errors()[0]
        if detail["type"].endswith("_parsing") and str(detail["input"]).isidentifier():
            raise InputError(unknown("variable", detail["input"], binding), cause.at) from None
        raise cause from None


def _permuted(spec: Spec, order: tuple[int, ...]) -> Spec:
    return Spec(tuple(spec.shape[axis] for axis in order), spec.dtype)


def _together(held: int, shapes: Sequence[Shape]) -> int:
    held += sum(map(math.prod, shapes))
    if held > MAX_TOGETHER:
        cause = f"inputs, weights and outputs are above the limit of {MAX_TOGETHER:,} values in all"
        raise InputError(cause)
    return held


def _bounded(spec: Spec) -> Spec:
    if math.prod(spec.shape) > MAX_ELEMENTS:
        raise InputError(f"shape {list(spec.shape)} is above the limit of {MAX_ELEMENTS:,} values")
    return spec
