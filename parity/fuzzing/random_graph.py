"""A random graph as plain data, which is easy to grow and to cut down."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from parity.arrays import Shape, digest
from parity.case.item import Item
from parity.case.schema import Case
from parity.documents.model import Model
from parity.graph.ops import OPS
from parity.graph.reference import reference
from parity.graph.resolve import Graph
from parity.graph.weights import load_weights
from parity.precisions import Precision

MAX_ELEMENTS = 2**17

_LARGEST = 1e30
_GROWTH = 2  # how far an open size goes beyond its example


class Feed(Model):
    """One input."""

    shape: Shape
    dtype: str = "float32"


class Call(Model):
    """One node."""

    op: str
    name: str
    inputs: tuple[str, ...]
    attributes: Mapping[str, Any] = {}


class RandomGraph(Model):
    """A graph, its inputs and its route. The nodes that nothing reads are its outputs."""

    framework: str
    target: str = "onnxruntime"
    precision: Precision = "fp32"
    opset: int | None = None
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    values: str = "signed"
    feeds: Mapping[str, Feed]
    calls: tuple[Call, ...]
    also: tuple[str, ...] = ()
    """Inner nodes that are outputs too."""
    opened: tuple[int, ...] = ()
    """The axes of the first input that are left open, with those of others that match them."""

    def but(self, **changes: Any) -> RandomGraph:
        """A copy with these fields, and without the inputs and outputs that have lost their use."""
        fields = {name: getattr(self, name) for name in type(self).model_fields} | changes
        read = [name for call in fields["calls"] for name in call.inputs]
        names = {call.name for call in fields["calls"]}
        fields["feeds"] = {name: feed for name, feed in fields["feeds"].items() if name in read}
        fields["also"] = tuple(name for name in fields["also"] if name in names and name in read)
        return RandomGraph(**fields)

    @cached_property
    def key(self) -> str:
        """Equal for equal graphs."""
        return digest(self.model_dump(mode="json"))

    @property
    def outputs(self) -> list[str]:
        """The nodes that are compared."""
        read = {name for call in self.calls for name in call.inputs}
        return [c.name for c in self.calls if c.name not in read or c.name in self.also]

    @cached_property
    def case(self) -> Case:
        """The case, without its route. Raises ValueError if it is no valid one."""
        outputs, graph, previous = self.outputs, [], next(iter(self.feeds))
        for index, call in enumerate(self.calls):
            later = (other.inputs for other in self.calls[index + 1 :])
            implied = [inputs for at, inputs in enumerate(later) if at or len(inputs) > 1]
            named = any(call.name in inputs for inputs in implied)
            named |= len(outputs) > 1 and call.name in outputs
            node = {"op": call.op, **call.attributes} | ({"name": call.name} if named else {})
            wired = call.inputs != (previous,)
            graph.append(node | ({"inputs": list(call.inputs)} if wired else {}))
            previous = call.name
        variables = self._variables()
        optional = {
            "layout": self.layout if self.layout != "NCHW" else None,
            "vary": dict(variables.values()),
            "outputs": outputs if len(outputs) > 1 else None,
            "opset": self.opset,
        }
        inputs = {name: self._input(name, variables) for name in self.feeds}
        stated = {key: value for key, value in optional.items() if value}
        fields = {"inputs": inputs, "graph": graph, "dialect": self.framework, **stated}
        return Case.model_validate(fields)

    def _variables(self) -> dict[int, tuple[str, dict[str, int]]]:
        shape = next(iter(self.feeds.values())).shape
        letters = self.layout if len(shape) == 4 else "NABCD"
        found = {}
        for axis in (axis for axis in self.opened if axis < len(shape)):
            size = shape[axis]
            span = {"min": size if axis else 1, "max": size + _GROWTH, "example": size}
            found[axis] = letters[axis], span
        return found

    def _input(self, name: str, variables: Mapping[int, tuple[str, Any]]) -> dict[str, Any]:
        feed, first = self.feeds[name], next(iter(self.feeds.values())).shape
        shape: list[int | str] = list(feed.shape)
        for axis, (letter, _) in variables.items():
            if len(shape) == len(first) and shape[axis] == first[axis]:
                shape[axis] = letter
        entry: dict[str, Any] = {"shape": shape}
        entry |= {"dtype": feed.dtype} if feed.dtype != "float32" else {}
        uses = (zip(call.inputs, OPS[call.op].domain, strict=False) for call in self.calls)
        if any(read == name and domain != "any" for use in uses for read, domain in use):
            return entry | {"uniform": [0.25, 4] if feed.dtype == "float32" else [1, 10]}
        return entry | ({"values": self.values} if self.values != "signed" else {})

    @cached_property
    def graph(self) -> Graph | None:
        """None unless the shapes and dtypes work out, and stay small."""
        try:
            graph = self.case.resolve()
        except ValueError:
            return None
        sizes = [spec.shape for spec in graph.tensors.values()]
        sizes += [weight.shape for step in graph.steps for weight in step.weights.values()]
        return graph if max(map(math.prod, sizes)) <= MAX_ELEMENTS else None

    @cached_property
    def tensors(self) -> dict[str, Feed]:
        """The shape and dtype of every input and node, under the graph's own names."""
        assert self.graph is not None
        specs = (self.graph.tensors[step.node.name] for step in self.graph.steps)
        pairs = zip(self.calls, specs, strict=True)
        return {**self.feeds, **{c.name: Feed(shape=s.shape, dtype=s.dtype) for c, s in pairs}}

    @cached_property
    def valid(self) -> bool:
        """Whether it is a sound case whose exact results are finite, unless its inputs are not."""
        if self.graph is None:
            return False
        try:
            self.case.verify()
        except ValueError:
            return False
        if self.values == "nonfinite":
            return True
        exact = reference(self.graph, load_weights(self.graph), self.graph.feeds(0))
        return all((np.abs(value.astype(float)) < _LARGEST).all() for value in exact.values())

    def item(self, name: str = "fuzz") -> Item:
        """The case on its route."""
        return Item(name, self.case, self.framework, self.target, self.precision)

    def __str__(self) -> str:
        def spelled(call: Call) -> str:
            pairs = ", ".join(f"{key}={value}" for key, value in call.attributes.items())
            return f"{call.op}({pairs})" if pairs else call.op

        feed = next(iter(self.feeds.values()))
        notes = (
            feed.dtype != "float32" and feed.dtype,
            self.layout != "NCHW" and self.layout,
            self.values != "signed" and self.values,
            len(self.outputs) > 1 and f"{len(self.outputs)} outputs",
            self.opened and "dynamic",
            self.opset and f"opset {self.opset}",
            self.precision != "fp32" and self.precision,
        )
        steps = " -> ".join(map(spelled, self.calls))
        return ", ".join([f"{steps} on {list(feed.shape)}", *(str(n) for n in notes if n)])
