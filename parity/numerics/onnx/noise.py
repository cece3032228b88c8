"""How much error a precision explains, found by emulating it on the ONNX graph.

A runtime that folds a scale into its weights gets other errors of the same size. So the noise is
the worst of up to 16 runs, with the rounding grid shifted. More runs can only raise it, so a result
that is well within the first two passes without the rest, and in a model of over 500,000 weights
and input values, within the first one. A large output that is many times too far off fails early
too, and one of millions of values gets as few as 4 runs.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnx import NodeProto, TensorProto

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.formats import FP32, saturated
from parity.numerics.compare import Spread
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, float_peaks, is_float
from parity.numerics.onnx.kinds import RESHAPES
from parity.numerics.onnx.network import attribute, reads, writes
from parity.numerics.onnx.rounding import RoundedRun
from parity.precisions import PRECISIONS, Precision

_RANKINGS = {"ArgMax": 0, "ArgMin": 0, "TopK": -1}  # each with its default axis


@dataclass(frozen=True)
class Overflow:
    """A tensor that does not fit the format."""

    tensor: str
    op: str
    magnitude: float
    largest: float

    def __str__(self) -> str:
        return (
            f"{self.tensor!r} at {self.op} reaches {self.magnitude:.3g}, "
            f"and the format ends at {self.largest:g}"
        )


class Emulation:
    """One set of inputs, run plainly and under as many roundings as are asked for.

    ``names`` maps the caller's names for the outputs to the graph's. ``sums_in_fp32`` says that
    products are known to be summed in float32, although the precision may also do that in less.
    """

    def __init__(
        self,
        interpreter: Interpreter,
        feeds: Tensors,
        precision: Precision,
        names: Mapping[str, str] | None = None,
        *,
        sums_in_fp32: bool = False,
    ) -> None:
        self._interpreter = interpreter
        self._network = interpreter.network
        self._feeds = feeds
        self._arithmetic = PRECISIONS[precision]
        if self._arithmetic.codes and (floats := PRECISIONS[self._network.float_precision]).narrow:
            sums = min(floats.accumulator, self._arithmetic.accumulator, key=lambda own: own.bits)
            self._arithmetic = replace(floats, accumulator=sums)
        if sums_in_fp32:
            self._arithmetic = replace(self._arithmetic, accumulator=FP32)
        self._names = names or {name: name for name in self._network.outputs}
        self.costly = interpreter.is_costly(feeds)
        self._lock = threading.Lock()  # a run may be made ahead, in another thread
        self._runs: list[Tensors] = []
        self._energy: dict[str, Array] = {}
        rankings = map(self._ranking, self._network.outputs)
        self._watched = [node.input[0] for node in rankings if node is not None]

    @cached_property
    def _plain(self) -> Tensors:
        return self._interpreter.plain(self._feeds, self._watched).tensors

    @property
    def outputs(self) -> Tensors:
        """The result without any added rounding."""
        return {ours: self._plain[theirs] for ours, theirs in self._names.items()}

    def spread(self, output: str, runs: int) -> Spread:
        """The output under this many roundings."""
        return self._spread(self._names[output], runs)

    def scores(self, output: str, runs: int) -> tuple[Spread, int]:
        """The scores from which the output's positions were picked, and the ranked axis."""
        node = self._ranking(self._names[output])
        if node is None:
            raise InputError(f"ties need positions from ArgMax or TopK, which {output!r} is not")
        return self._spread(node.input[0], runs), attribute(node, "axis", _RANKINGS[node.op_type])

    def overflow(self) -> Overflow | None:
        """The first tensor that is too large for the format, although finite in float32."""
        largest = self._arithmetic.storage.largest
        found: list[Overflow] = []

        def look(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            results = compute(operands)
            if self._may_overflow(node):
                for name, size in float_peaks(node, operands, results).items():
                    if size > largest:
                        found.append(Overflow(name, node.op_type, size, largest))
            return results

        self._interpreter.run(self._feeds, look)
        # A constant such as a mask's -1e9 overflows on purpose, so computed tensors come first.
        return min(found, key=lambda entry: entry.tensor not in self._network.live, default=None)

    def _may_overflow(self, node: NodeProto) -> bool:
        """A graph that is typed already says which nodes stay in float32."""
        network = self._network
        if network.float_precision == "fp32":
            return network.is_live(node)
        kinds = {network.types.get(name) for name in writes(node)}
        return network.is_live(node) and TensorProto.FLOAT not in kinds

    def overflow_matters(self) -> bool:
        """Whether a tensor is too large for the format, and that changes the outputs."""
        if self.overflow() is None:
            return False
        pairs = zip(self.overflowed().values(), self.outputs.values(), strict=True)
        return not all(a.shape == b.shape and np.allclose(a, b, equal_nan=True) for a, b in pairs)

    def overflowed(self) -> Tensors:
        """The result if what is too large for the format overflows. Constants saturate."""
        largest = self._arithmetic.storage.largest

        def limited(value: Array) -> Array:
            if not is_float(value):
                return value
            return np.where(np.abs(value) > largest, np.copysign(np.inf, value), value)

        def limit(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            if not self._may_overflow(node):
                return compute(operands)
            held = [
                limited(value) if name in self._network.live else saturated(value, largest)
                for name, value in zip(reads(node), operands, strict=True)
            ]
            return [*map(limited, compute(held))]

        results = self._interpreter.run(self._feeds, limit)
        return {ours: results[theirs] for ours, theirs in self._names.items()}

    def _ranking(self, output: str) -> NodeProto | None:
        node = self._network.producers.get(output)
        while node is not None and node.op_type in RESHAPES:
            node = self._network.producers.get(node.input[0])
        return node if node is not None and node.op_type in _RANKINGS else None

    def _spread(self, tensor: str, runs: int) -> Spread:
        with self._lock:
            while len(self._runs) < runs:
                number = len(self._runs)
                hook = RoundedRun(self._interpreter, self._arithmetic, number, self._energy)
                self._runs.append(self._interpreter.run(self._feeds, hook, self._watched))
        plain = self._plain[tensor]
        comparable = [run[tensor] for run in self._runs[:runs] if run[tensor].shape == plain.shape]
        return Spread(np.atleast_1d(plain), [np.atleast_1d(run) for run in comparable])
