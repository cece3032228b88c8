"""The conditions under which a known fault shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from parity.documents.model import (
    FrameworkField,
    Model,
    Positive,
    PrecisionField,
    Some,
    TargetField,
    Text,
    first_error,
    one_of,
)
from parity.errors import InputError, unknown
from parity.frameworks.lowering import DEFAULT_OPSET, symmetric
from parity.graph.ops import OPS, Op
from parity.graph.ops.base import ANY_DTYPE
from parity.graph.ops.windows import Windowed, pair
from parity.graph.resolve import Graph, Step
from parity.graph.values import strategies
from parity.graph.vary import Binding, Vary


def _last_windows(step: Step) -> Iterator[tuple[int, int, int, int]]:
    """For each axis: the last window's start and end, the input's size, and the padding after."""
    op, size = step.op, step.operands[0].shape[2:]
    if isinstance(op, Windowed):
        pads = op.pads(size)
        for axis, count in enumerate(op.positions(size)):
            start = (count - 1) * pair(op.stride)[axis] - pads[2 * axis]
            yield start, start + op.extent()[axis], size[axis], pads[2 * axis + 1]


def _uneven_parts(step: Step) -> bool:
    parts = pair(getattr(step.op, "size", None) or 1)
    return any(old % new for old, new in zip(step.operands[0].shape[2:], parts, strict=False))


def _uneven_padding(step: Step) -> bool:
    op = step.op
    return isinstance(op, Windowed) and not symmetric([*op.pads(step.operands[0].shape[2:])])


GEOMETRY: Mapping[str, Callable[[Step], bool]] = {
    "overhang": lambda step: any(end > n + pad for _, end, n, pad in _last_windows(step)),
    "empty_window": lambda step: any(start >= n for start, _, n, _ in _last_windows(step)),
    "unread_cells": lambda step: any(end < n for _, end, n, _ in _last_windows(step)),
    "uneven_padding": _uneven_padding,
    "uneven_parts": _uneven_parts,
}
"""Properties of a node that follow from its attributes and its input's size together."""


def _range(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(f"{text!r} is no range, such as >=9.0") from None
    return text


def _exactly(value: Any) -> Any:
    number = isinstance(value, str | int | float) and re.fullmatch(r"[\d.]+", str(value))
    return f"=={value}" if number else value


_Range = Annotated[Text, BeforeValidator(_exactly), AfterValidator(_range)]


@cache
def _attribute(op: str, key: str) -> TypeAdapter[Any]:
    return TypeAdapter(OPS[op].model_fields[key].rebuild_annotation())


@dataclass(frozen=True)
class Situation:
    """Everything that a condition can ask about."""

    framework: str
    target: str
    precision: str
    variant: str
    versions: Mapping[str, str]
    graph: Graph
    binding: Binding
    capability: str | None = None
    outside: bool = False
    opset: int | None = None
    dynamic: bool = False
    case: str = ""


class NodePattern(Model):
    """A node of a case's graph, with its op as the test's framework defines it."""

    op: Some[Annotated[str, AfterValidator(str.lower)]]
    """An op, or a list of them."""
    has: Mapping[str, Any] = {}
    """Values that its attributes must have."""
    lacks: Mapping[str, Any] = {}
    """Values that its attributes must not have."""
    dtype: Some[Annotated[str, one_of("dtype", ANY_DTYPE)]] = ()
    """The dtype of any of its inputs."""
    rank: Some[Positive] = ()
    """The rank of its first input."""
    geometry: Annotated[str, one_of("geometry", tuple(GEOMETRY))] | None = None
    """Along the height or the width: the last window ends beyond the padding (``overhang``), starts
    beyond the input (``empty_window``) or ends before the input does (``unread_cells``); the
    padding differs between the two sides (``uneven_padding``); or the op's ``size`` does not divide
    the input's (``uneven_parts``)."""
    shared: bool | None = None
    """Whether its result is read more than once, by nodes or as an output."""
    before: NodePattern | None = None
    """A node that reads it."""

    shorthand = "op", str | list

    @model_validator(mode="after")
    def _check(self) -> NodePattern:
        for op in self.op:
            if op not in OPS:
                raise InputError(unknown("op", op, OPS), ("op",))
            self._check_values(op, "has", self.has)
            self._check_values(op, "lacks", self.lacks)
        return self

    @staticmethod
    def _check_values(op: str, side: str, values: Mapping[str, Any]) -> None:
        """Every node lacks an impossible value, so a slip would widen what is excused."""
        fields = OPS[op].model_fields
        for key, value in values.items():
            if key not in fields:
                raise InputError(unknown(f"{op} attribute", key, fields), (side, key))
            try:
                _attribute(op, key).validate_python(value)
            except ValidationError as error:
                raise InputError(str(first_error(error)), (side, key)) from None

    def matches(self, op: Op) -> bool:
        """Whether the op and its attributes fit."""

        def equal(key: str, value: Any) -> bool:
            try:  # through the op's own schema, which knows that 2 means [2, 2]
                return bool(
                    op.model_validate({**dict(op), key: value}) == op.model_validate(dict(op))
                )
            except ValueError:
                return False

        return (
            op.op in self.op
            and all(equal(*entry) for entry in self.has.items())
            and not any(equal(*entry) for entry in self.lacks.items())
        )

    def fits(self, step: Step, graph: Graph) -> bool:
        """Whether this node fits, with its inputs and its readers."""
        if step.op.op not in self.op:
            return False
        read = [*graph.outputs, *(name for other in graph.steps for name in other.node.inputs)]
        readers = (other for other in graph.steps if step.node.name in other.node.inputs)
        return (
            (not self.dtype or any(spec.dtype in self.dtype for spec in step.operands))
            and (not self.rank or len(step.operands[0].shape) in self.rank)
            and (self.geometry is None or GEOMETRY[self.geometry](step))
            and self.shared in (None, read.count(step.node.name) > 1)
            and self.matches(step.op)
            and (self.before is None or any(self.before.fits(other, graph) for other in readers))
        )


class Condition(Model):
    """When a fault shows. Everything that is given must hold."""

    cases: Annotated[Some[Text], Field(exclude_if=lambda names: not names)] = ()
    """Only these cases, as they stand in the tests' names before the ``::``."""
    frameworks: Some[FrameworkField] = ()
    """Only these frameworks."""
    targets: Some[TargetField] = ()
    """Only these targets."""
    precisions: Some[PrecisionField] = ()
    """Only these precisions."""
    variants: Some[str] = ()
    """Only these variants."""
    capability: _Range | None = None
    """The GPU's compute capability, such as ``>=9.0``."""
    opset: _Range | None = None
    """The opset, as one number or a range such as ``>=18``."""
    outside: bool | None = None
    """Whether a framework runs some node outside its engines."""
    dynamic: bool | None = None
    """Whether the model leaves some size open."""
    values: Some[Annotated[str, one_of("strategy", tuple(strategies("float32")))]] = ()
    """The ``values`` of any of the inputs."""
    node: Some[NodePattern] = ()
    """An op or a pattern that some node fits, or a list of which any may fit."""
    vary: Mapping[str, Vary] = {}
    """Ranges of the case's variables."""

    def may_hold(self, ops: Set[str]) -> bool:
        """Whether it could hold for a graph of these ops."""
        return not self.node or any(not ops.isdisjoint(pattern.op) for pattern in self.node)

    def holds_for_route(self, now: Situation) -> bool:
        """Whether all that no draw can change is as given."""
        route = (
            (now.case, self.cases),
            (now.framework, self.frameworks),
            (now.target, self.targets),
            (now.precision, self.precisions),
            (now.variant, self.variants),
        )
        on_gpu = SpecifierSet(self.capability or "").contains(now.capability or "0")
        return on_gpu and all(value in allowed for value, allowed in route if allowed)

    def holds(self, now: Situation) -> bool:
        """Whether the situation is one of these."""
        drawn = {entry.values or "signed" for entry in now.graph.inputs.values()}
        return (
            self.holds_for_route(now)
            and self.outside in (None, now.outside)
            and self.dynamic in (None, now.dynamic)
            and SpecifierSet(self.opset or "").contains(str(now.opset or DEFAULT_OPSET))
            and (not self.values or not drawn.isdisjoint(self.values))
            and (not self.node or any(self._fits(step, now.graph) for step in now.graph.steps))
            and all(n in now.binding and now.binding[n] in v.values for n, v in self.vary.items())
        )

    def reaches(self, graph: Graph, output: str) -> bool:
        """Whether this output depends on a node that fits. With no ``node``, every output does."""
        reached: set[str] = set()
        for step in graph.steps:
            if self._fits(step, graph) or not reached.isdisjoint(step.node.inputs):
                reached.add(step.node.name)
        return not self.node or output in reached

    def _fits(self, step: Step, graph: Graph) -> bool:
        return any(pattern.fits(step, graph) for pattern in self.node)
