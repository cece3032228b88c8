"""Running an ONNX graph one node at a time, so that a caller can step in between nodes.

ONNX Runtime computes each node in float32, or ONNX's reference evaluator what that cannot.
Narrow floats are held as rounded float32 values, so graphs that are typed fp16, bf16 or fp8 run
although the CPU has no such kernels.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from parity.arrays import Array, Tensors, digest, widen
from parity.errors import EmulationError
from parity.numerics.metrics import finite_peak
from parity.numerics.onnx.conversions import cast, cast_type, quantiser
from parity.numerics.onnx.evaluator import evaluate
from parity.numerics.onnx.kernels import Kernel
from parity.numerics.onnx.kinds import MEASURES, MOVEMENT, POINTWISE, PRODUCTS, QUANTISERS, RANDOM
from parity.numerics.onnx.network import Network, node_name, reads, writes
from parity.numerics.onnx.opsets import TOO_NEW
from parity.shortage import raise_if_short

Operands = list[Any]
Compute = Callable[[Operands], Operands]
Hook = Callable[[NodeProto, Operands, Compute], Operands]
"""Called in place of each node that depends on the inputs. Operands follow ``reads(node)``."""

_KEPT_BYTES = 128 << 20
_COSTLY = 500_000  # weights and input values
_COMPLETE = MOVEMENT | POINTWISE | PRODUCTS
_NEVER_FOLDED = QUANTISERS | RANDOM


@dataclass(frozen=True)
class Plain:
    """A run without any hook."""

    tensors: Tensors
    sizes: Mapping[str, int]
    """How many values each computed tensor has."""


def is_float(value: object) -> bool:
    """Whether this is a float32 tensor."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.float32


def float_peaks(node: NodeProto, operands: Operands, results: Operands) -> dict[str, float]:
    """The largest finite magnitude in each float tensor that the node reads or writes, by name."""
    named = zip((*reads(node), *writes(node)), (*operands, *results), strict=True)
    return {name: finite_peak(value) for name, value in named if is_float(value)}


class Interpreter:
    """Runs one network any number of times."""

    def __init__(self, network: Network, *, threads: int = 1) -> None:
        self.network = network
        self.threads = threads
        self._kernels: dict[tuple[tuple[str, ...], int], Kernel] = {}
        self._results: dict[str, Plain] | None = {}
        self.evaluated: set[tuple[str, ...]] = set()
        """The nodes that ONNX Runtime could not compute, by their outputs."""
        self.constants: dict[str, Any] = {
            entry.name: _stored(entry) for entry in network.model.graph.initializer
        }
        self._nodes: list[tuple[NodeProto, list[str]]] = []
        for node in network.nodes:
            names = reads(node)
            if node.op_type in _NEVER_FOLDED or not all(name in self.constants for name in names):
                self._nodes.append((node, names))
            else:
                results = self._compute(node, names, [self.constants[name] for name in names])
                self.constants.update(zip(writes(node), results, strict=True))
        self._last_use = {name: node for node, names in self._nodes for name in names}

    def run(self, feeds: Tensors, hook: Hook | None = None, watch: Collection[str] = ()) -> Tensors:
        """The outputs and the watched tensors."""
        wanted = {*self.network.outputs, *watch}
        values = self.constants | {name: widen(value) for name, value in feeds.items()}
        for node, names in self._nodes:
            compute = partial(self._compute, node, names)
            operands = [values[name] for name in names]
            with np.errstate(all="ignore"):
                results = hook(node, operands, compute) if hook else compute(operands)
            values.update(zip(writes(node), map(_tensor, results), strict=True))
            for name in names:
                if self._last_use[name] is node and name not in wanted:
                    del values[name]
        return {name: values[name] for name in (*self.network.outputs, *watch)}

    def plain(self, feeds: Tensors, watch: Collection[str] = ()) -> Plain:
        """The same without a hook. Many steps ask for that, so the latest ones are remembered."""
        kept = self._results
        key = digest({n: widen(v) for n, v in feeds.items()}, [*watch]) if kept is not None else ""
        if kept and (found := kept.get(key)):
            return found
        sizes: dict[str, int] = {}

        def measure(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            results = compute(operands)
            sizes.update(zip(writes(node), (getattr(r, "size", 0) for r in results), strict=True))
            return results

        found = Plain(self.run(feeds, measure, watch), sizes)
        if kept is not None:
            held = (
                getattr(v, "nbytes", 0) for own in [*kept.values()] for v in own.tensors.values()
            )
            if len(kept) > 64 or sum(held) > _KEPT_BYTES:
                kept.clear()
            kept[key] = found
        return found

    def is_costly(self, feeds: Tensors) -> bool:
        """Whether a run takes so long that it pays to make as few as will do."""
        return self._weights + sum(np.size(value) for value in feeds.values()) > _COSTLY

    @cached_property
    def _weights(self) -> int:
        return sum(math.prod(entry.dims) for entry in self.network.model.graph.initializer)

    def part(self, output: str, given: Collection[str]) -> Interpreter:
        """What computes one tensor from the ``given`` ones. It shares the weights and kernels."""
        needed = self.network.needed_for(output, given)
        nodes = [(node, reads(node)) for node in needed if not self._is_folded(node)]
        inputs = {name for _, names in nodes for name in names if name in given}
        _ = self.network.live, self.network.float_precision, self._weights  # once for all parts
        part = copy.copy(self)
        part._results = None
        part.network, part._nodes = copy.copy(self.network), nodes
        part.network.outputs = [output]
        part.network.inputs = {name: helper.make_empty_tensor_value_info(name) for name in inputs}
        part._last_use = {name: node for node, names in part._nodes for name in names}
        return part

    def _is_folded(self, node: NodeProto) -> bool:
        return writes(node)[0] in self.constants

    def compute(self, node: NodeProto, operands: Operands) -> Operands:
        """Run a node that is not in the graph. Its outputs' names have to be its own."""
        return self._compute(node, reads(node), operands)

    def _compute(self, node: NodeProto, names: list[str], operands: Operands) -> Operands:
        if node.op_type == "Constant" and [entry.name for entry in node.attribute] == ["value"]:
            return [_stored(node.attribute[0].t)]
        named = dict(zip(names, map(_tensor, operands), strict=True))
        try:
            if node.op_type in QUANTISERS:
                return quantiser(self.network, node, *(named[n] for n in node.input if n))
            if to := cast_type(self.network, node):
                return [cast(node, named[node.input[0]], to)]
            results = self._run(node, named)
        except Exception as error:  # ONNX Runtime's errors share no base but this
            raise_if_short(f"{type(error).__name__} in emulating {node.op_type}: {error}")
            raise EmulationError(
                f"cannot run {node.op_type} {node_name(node)!r}: {error}"
            ) from None
        return [widen(r) if isinstance(r, np.ndarray) else r for r in results]

    def _run(self, node: NodeProto, named: dict[str, Any]) -> Operands:
        key, model = tuple(node.output), self.network.model
        if key in self.evaluated and (results := evaluate(node, model, named)) is not None:
            return results
        threads = self.threads if node.op_type in PRODUCTS else 1
        try:
            if (key, threads) not in self._kernels:
                self._kernels[key, threads] = Kernel(node, model, named, threads)
            return self._kernels[key, threads](named)
        except Exception as error:
            lacking = isinstance(error, NoKernel) or TOO_NEW in str(error)
            # What ONNX Runtime refuses of the commonest ops is the operands' fault.
            invalid = isinstance(error, InvalidGraph | MemoryError) or node.op_type in _COMPLETE
            if (invalid and not lacking) or (results := evaluate(node, model, named)) is None:
                raise
        self.evaluated.add(key)
        return results


def zero_point(graph: Interpreter, tensor: str) -> float | None:
    """The integer that stands for 0 in this tensor, if it holds a quantiser's steps."""
    node = graph.network.producers.get(tensor)
    while node is not None and node.op_type in MOVEMENT - MEASURES - {"Cast"}:
        node = graph.network.producers.get(node.input[0])
    if node is None or node.op_type != "QuantizeLinear":
        return None
    zero = graph.constants.get(node.input[2]) if any(node.input[2:]) else np.zeros(1)
    return float(zero.item()) if zero is not None and zero.size == 1 else None


def _tensor(value: Any) -> Any:
    """NumPy's arithmetic turns a tensor without axes into a scalar, which ONNX Runtime refuses."""
    return np.asarray(value) if isinstance(value, np.generic) else value


def _stored(tensor: TensorProto) -> Array:
    try:
        return widen(numpy_helper.to_array(tensor))
    except (ValueError, TypeError, KeyError, OSError, checker.ValidationError) as error:
        raise EmulationError(f"cannot read the weight {tensor.name!r}: {error}") from None
