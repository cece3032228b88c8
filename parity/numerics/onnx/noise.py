"""How much error a precision explains, found by emulating it on the ONNX graph."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from onnx import NodeProto

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.formats import FP32, saturated
from parity.numerics.compare import Spread
from parity.numerics.metrics import rms
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, float_peaks, is_float
from parity.numerics.onnx.kinds import MOVEMENT, PRODUCTS
from parity.numerics.onnx.network import attribute, is_data, reads
from parity.numerics.onnx.normals import Normals
from parity.precisions import PRECISIONS, Precision

_SUMS = frozenset({"AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"})
_RANKINGS = {"ArgMax": 0, "ArgMin": 0, "TopK": -1}  # each with its default axis
_SCORES = {"TopK": 0, "NonMaxSuppression": 1}  # the operand by which they choose
_RELABELLING = frozenset({"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten"})

# Values this close to a quantiser's step, relative to their size, may land on either side.
_NEAR_STEP = 2.0**-18

_KEPT_BYTES = 128 << 20  # of what later runs would otherwise compute again

# Drawing is slow, so a large tensor repeats its errors. The period is prime, so no stride meets it.
_MOST_DRAWN = 1 << 20
_REPEATED = 65_521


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

    ``names`` maps the caller's names for the outputs to the graph's.
    """

    def __init__(
        self,
        interpreter: Interpreter,
        feeds: Tensors,
        precision: Precision,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._interpreter = interpreter
        self._network = interpreter.network
        self._feeds = feeds
        self._arithmetic = PRECISIONS[precision]
        self._names = names or {name: name for name in self._network.outputs}
        self._runs: list[Tensors] = []
        self._energy: dict[str, Array] = {}
        rankings = map(self._ranking, self._network.outputs)
        self._watched = [node.input[0] for node in rankings if node is not None]

    @cached_property
    def _plain(self) -> Tensors:
        return self._interpreter.run(self._feeds, watch=self._watched)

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
            if self._network.is_live(node):
                for name, size in float_peaks(node, operands, results).items():
                    if size > largest:
                        found.append(Overflow(name, node.op_type, size, largest))
            return results

        self._interpreter.run(self._feeds, look)
        # A constant such as a mask's -1e9 overflows on purpose, so computed tensors come first.
        return min(found, key=lambda entry: entry.tensor not in self._network.live, default=None)

    def overflowed(self) -> Tensors:
        """The result if what is too large for the format overflows. Constants saturate."""
        largest = self._arithmetic.storage.largest

        def limited(value: Array) -> Array:
            if not is_float(value):
                return value
            return np.where(np.abs(value) > largest, np.copysign(np.inf, value), value)

        def limit(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            if not self._network.is_live(node):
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
        while node is not None and node.op_type in _RELABELLING:
            node = self._network.producers.get(node.input[0])
        return node if node is not None and node.op_type in _RANKINGS else None

    def _spread(self, tensor: str, runs: int) -> Spread:
        while len(self._runs) < runs:
            hook = _Rounding(self, len(self._runs))
            self._runs.append(self._interpreter.run(self._feeds, hook, self._watched))
        plain = self._plain[tensor]
        comparable = [run[tensor] for run in self._runs[:runs] if run[tensor].shape == plain.shape]
        return Spread(np.atleast_1d(plain), [np.atleast_1d(run) for run in comparable])


class _Rounding:
    """The interpreter's hook for one emulated run, which rounds what each node reads and writes.

    Run 0 rounds to the format's own values. Each later run scales that grid of values by a random
    factor, and so gives other errors of the same size, as another engine would.
    """

    def __init__(self, emulation: Emulation, number: int) -> None:
        self._network = emulation._network
        self._arithmetic = emulation._arithmetic
        self._energy = emulation._energy
        self._random = Normals(number)
        self._odd = bool(number % 2)
        self._shift = self._random.shift

    def __call__(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        if node.op_type == "QuantizeLinear":
            return compute([self._nudged(operands[0]), *operands[1:]])
        if not self._network.is_live(node):
            return compute(operands)
        if node.op_type == "Gather" and not self._rounded_already(node.input[0]):
            return [self._stored(compute(operands)[0])]  # the same, without rounding a whole table
        data = {name for index, name in enumerate(node.input) if is_data(node, index)}
        operands = [
            self._stored(value) if name in data and not self._rounded_already(name) else value
            for name, value in zip(reads(node), operands, strict=True)
        ]
        if node.op_type in PRODUCTS and (factors := self._arithmetic.factors):
            operands[:2] = [
                factors.round(value, truncate=self._odd, shift=self._shift)
                if is_float(value)
                else value
                for value in operands[:2]
            ]
        scores = _SCORES.get(node.op_type)
        if scores is not None and self._shift != 1 and is_float(operands[scores]):
            # Rounding makes ties, which a runtime may break in either direction.
            jitter = self._random.take(operands[scores].shape)
            jittered = operands[scores] * (1 + 2 * self._arithmetic.storage.noise * jitter)
            operands[scores] = jittered.astype(np.float32)
        results = compute(operands)
        if node.op_type in PRODUCTS | _SUMS and is_float(results[0]) and results[0].size:
            results[0] = results[0] + self._summing_error(node, operands, results[0], compute)
        if node.op_type == "Resize" and _interpolates(node) and is_float(results[0]):
            results[0] = results[0] + self._sampling_error(operands[0], results[0])
        if node.op_type in MOVEMENT - {"Cast"}:
            return results
        return [self._stored(value) for value in results]

    def _rounded_already(self, name: str) -> bool:
        return name in self._network.live and name not in self._network.inputs

    def _stored(self, value: Array) -> Array:
        if not is_float(value):
            return value
        return self._arithmetic.storage.round(value, shift=self._shift)

    def _nudged(self, value: Array) -> Array:
        """Push every value one way, so that all which are close to a step cross it together."""
        push = (np.abs(value) + rms(value)) * (_NEAR_STEP if self._odd else -_NEAR_STEP)
        return np.asarray(value + push, np.float32)

    def _sampling_error(self, source: Array, result: Array) -> Array:
        """The error of computing in float32 where to sample: a position's error times the slope."""
        pairs = zip(source.shape, result.shape, strict=True)
        variance = 0.0
        for axis, (size, new) in enumerate(pairs):
            if size > 1 and size != new:
                slopes = np.diff(source, axis=axis)
                variance += (FP32.noise * size * rms(slopes[np.isfinite(slopes)])) ** 2
        return np.asarray(self._random.take(result.shape) * variance**0.5, np.float32)

    def _summing_error(
        self, node: NodeProto, operands: Operands, result: Array, compute: Compute
    ) -> Array:
        """The error of rounding a running sum, which ONNX Runtime's own sum does not have.

        The running sum wanders from 0 to the result, so its mean square is about
        result² / 3 + energy / 6, where energy is the sum of the squared terms. Each rounding adds
        an independent error in proportion to it.
        """
        terms = _terms(node, operands, result)
        energy = self._energy.get(node.output[0])
        if energy is None:
            count = 2 if node.op_type in PRODUCTS else 1
            squares = [np.square(value) for value in operands[:count]]
            rest = [np.zeros_like(v) if is_float(v) else v for v in operands[count:]]
            energy = np.abs(compute(squares + rest)[0])
            averaged = node.op_type in _SUMS - {"ReduceSum"}
            energy = energy / terms if averaged else energy
            if energy.nbytes + sum(kept.nbytes for kept in self._energy.values()) < _KEPT_BYTES:
                self._energy[node.output[0]] = energy
        accumulator = self._arithmetic.accumulator if node.op_type in PRODUCTS else FP32
        # Tensor cores add 8 or more products at a time; short sums may not run on them.
        steps = terms if accumulator == FP32 else min(terms, max(terms / 8, 32))
        if energy.shape != result.shape:
            return np.zeros_like(result)
        deviation = accumulator.noise * np.sqrt(steps * (np.square(result) / 3 + energy / 6))
        error: Array
        if result.size > _MOST_DRAWN:
            error = np.resize(self._random.take((_REPEATED,)).astype(np.float32), result.shape)
        else:
            error = self._random.take(result.shape)
        error = (error * deviation).astype(np.float32, copy=False)
        return np.where(np.isfinite(error), error, np.float32(0))


def _interpolates(node: NodeProto) -> bool:
    return any(entry.name == "mode" and entry.s != b"nearest" for entry in node.attribute)


def _terms(node: NodeProto, operands: Operands, result: Array) -> float:
    """How many values are added up for each element of the result."""
    first: Array = operands[0]
    if node.op_type == "Conv":
        return float(operands[1][0].size)
    if node.op_type == "ConvTranspose":
        return float(max(first.size * operands[1][0].size / result.size, 1))
    if node.op_type == "Gemm":
        return float(first.shape[0 if attribute(node, "transA", 0) else 1])
    if node.op_type == "MatMul":
        return float(first.shape[-1])
    if node.op_type == "AveragePool":
        return math.prod(next(e.ints for e in node.attribute if e.name == "kernel_shape"))
    return max(first.size / result.size, 1)
