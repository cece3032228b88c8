"""Runs in a worker: tables of lowerings. What they share, walking a plan, and what they hold."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, Protocol

from parity.arrays import Tensors
from parity.errors import UnsupportedError

Plan = Mapping[str, Any]
"""The JSON form of a graph that ``parity.frameworks.plan`` writes."""

Lowering = Callable[..., Any]
"""Takes a node (its attributes and weights, as fields) and its inputs; returns a tensor."""

Walk = Callable[..., dict[str, Any]]
"""``evaluate``, or what takes its place while a reproducer's code is recorded."""

Names = dict[str, dict[str, str]]
"""Under ``inputs`` and ``outputs``, a converted file's name for each of the model's tensors."""

Signature = dict[str, Any]
"""The ``inputs``, each with ``dtype`` and ``shape``, and the names of the ``outputs``.

An open size is None or a name, and a shape of unknown rank is None. An input may have ``ranges``:
the least, usual and largest value of such names. A model that code has made also has ``examples``,
a list of batches, and ``weights``, a hash.
"""


class NativeModel(Protocol):
    """What a framework's package calls ``Model``. It is made from ``plan`` and ``weights``.

    A ``Walk`` may follow. For recorded code, the module that defines it also has the framework's
    ``ALIAS``, and if weights are no plain arrays, the format of a ``PARAMETER``.
    """

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs natively."""

    def use_gpu(self) -> None:
        """Compute on the GPU from now on, without TF32."""

    def device(self) -> str:
        """Where the latest result lay: ``cpu`` or ``gpu``."""

    def save(self, folder: str) -> Names:
        """Write the model in the framework's own format."""

    def export(self, folder: str, opset: int | None) -> Names:
        """Write ``model.onnx``."""


class SavedModel(NativeModel, Protocol):
    """What a framework's ``load`` returns.

    If code has made it, it also has ``reference(feeds)``, its result in float64 or None. With
    ``inner(feeds)``, a fault of its export is located: that lists its inner tensors, each with the
    module that made it or as ``parity.frameworks.dataflow`` notes them.
    """

    def signature(self) -> Signature:
        """What the files say about inputs and outputs."""

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """Learn the shapes that will be checked, as a plan's ``inputs`` gives them."""


DEFAULT_OPSET = 17
EXPORTER_OPSETS = {"dynamo": 18, "torchscript": DEFAULT_OPSET}
"""The default of each of PyTorch's exporters. dynamo writes no older one without converting."""


def evaluate(
    plan: Plan,
    table: Mapping[str, Lowering],
    inputs: Mapping[str, Any],
    weights: Mapping[str, Mapping[str, Any]],
) -> dict[str, Any]:
    """Apply each node's lowering in turn, and return the output tensors by name."""
    values = dict(inputs)
    for node in plan["nodes"]:
        if node["op"] not in table:
            raise UnsupportedError(f"{plan['framework']} has no {node['op']}")
        fields = {**node["attributes"], "bias": None, **weights.get(node["name"], {})}
        operands = [values[name] for name in node["inputs"]]
        values[node["name"]] = table[node["op"]](SimpleNamespace(**fields), *operands)
    return {name: values[tensor] for name, tensor in plan["outputs"].items()}


def namesakes(module: Any, ops: str) -> dict[str, Lowering]:
    """Lowerings for ops without attributes, which this module has under the same names."""

    def lowering(op: str) -> Lowering:
        return lambda n, *inputs: getattr(module, op)(*inputs)

    return {op: lowering(op) for op in ops.split()}


OPERATORS: dict[str, Lowering] = {
    "add": lambda n, a, b: a + b,
    "affine": lambda n, x: x * n.factor + n.offset,
    "divide": lambda n, a, b: a / b,
    "floor_divide": lambda n, a, b: a // b,
    "greater": lambda n, a, b: a > b,
    "less": lambda n, a, b: a < b,
    "mod": lambda n, a, b: a % b,
    "multiply": lambda n, a, b: a * b,
    "negative": lambda n, x: -x,
    "subtract": lambda n, a, b: a - b,
}
"""For a framework whose tensors broadcast under Python's operators."""


def symmetric(pads: list[int]) -> bool:
    """Whether top equals bottom and left equals right."""
    return pads[0] == pads[1] and pads[2] == pads[3]


def changed(**arguments: tuple[Any, Any]) -> dict[str, Any]:
    """Of pairs of a value and the framework's default, the values that are not the default.

    An exporter may assume another default than its framework, which shows only if it is unset.
    """
    return {name: value for name, (value, default) in arguments.items() if value != default}


def subscript(n: Any) -> tuple[Any, ...]:
    """A slice node as what stands between brackets. A negative axis counts from an ellipsis."""
    part = slice(n.start, n.stop, None if n.step == 1 else n.step)
    if n.axis < 0:
        return (..., part, *[slice(None)] * (-n.axis - 1))
    return (*[slice(None)] * n.axis, part)


def lowered(worker: str) -> dict[str, bool]:
    """Each op that a framework's worker module has, and whether it never refuses it."""
    table = importlib.import_module(worker).LOWERINGS
    return {op: not _may_refuse(lowering, set()) for op, lowering in table.items()}


def _may_refuse(value: object, seen: set[object]) -> bool:
    """Whether this is a function that names UnsupportedError, itself or through ours."""
    if value is UnsupportedError:
        return True
    if not isinstance(value, FunctionType) or not value.__module__.startswith("parity."):
        return False
    if value in seen:
        return False
    seen.add(value)
    named = [value.__globals__.get(name) for name in _names(value.__code__)]
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    return any(_may_refuse(other, seen) for other in named + enclosed)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
