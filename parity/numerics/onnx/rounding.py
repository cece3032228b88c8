"""One emulated run: the errors that a runtime may add at each node.

- fp16 and bf16: weights and every tensor between nodes are rounded, with fp16's subnormals.
- tf32: the operands of products are cut to 10 mantissa bits, by rounding and by truncation in turn.
- fp32: as fp16, at one bit less than float32.
- int8, fp8 and fp4: as fp32, and every value that is close to a quantiser's step is pushed across
  it. Q/DQ in an fp16 or bf16 graph is emulated as that type, with the same push.
- Each sum gets the error of rounding its running total: in fp16 for fp16 products, at 12 bits for
  fp8 products, and otherwise in fp32.
- The products inside LSTM, GRU, RNN, Attention, Einsum, Loop, Scan and If are rounded too.
- Tanh, exp, erf and their like get the error of a fast approximation.
- A linear or cubic resize gets the error of computing its positions in float32.
- A normalisation of values that are alike gets the error of their mean.
"""

from __future__ import annotations

import math

import numpy as np
from onnx import NodeProto

from parity.arrays import Array
from parity.formats import FP32
from parity.numerics.metrics import finite_peak, rms
from parity.numerics.onnx import centring, nested, sums
from parity.numerics.onnx.evaluator import evaluate
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, is_float
from parity.numerics.onnx.kinds import MOVEMENT, PRODUCTS, QUANTISING, RECURRENT
from parity.numerics.onnx.network import is_data, reads, subgraphs
from parity.numerics.onnx.normals import Normals
from parity.precisions import PrecisionSpec

_PRODUCTS = PRODUCTS | {"Einsum"}
_APPROXIMATED = frozenset({"Erf", "Exp", "Gelu", "Mish", "Sigmoid", "Softplus", "Tanh"})
_FURTHEST = 1e-3  # beyond this share of the peak, two evaluators differ by more than rounding
_ON_THE_GRID = (MOVEMENT - {"Cast"}) | {"Abs", "Max", "MaxPool", "Min", "Neg", "Relu", "Where"}
"""The ops whose results are rounded if their operands are."""
_SCORES = {"TopK": 0, "NonMaxSuppression": 1}  # the operand by which they choose

# Values this close to a quantiser's step, relative to their size, may land on either side.
_NEAR_STEP = 2.0**-18

_KEPT_BYTES = 128 << 20  # of what later runs would otherwise compute again


class RoundedRun:
    """A hook for the interpreter. Run 0 rounds to the true grid; later ones shift it.

    ``energy`` keeps what the runs on one set of inputs would each compute again.
    """

    def __init__(
        self, graph: Interpreter, arithmetic: PrecisionSpec, number: int, energy: dict[str, Array]
    ) -> None:
        self._graph, self._network = graph, graph.network
        self._arithmetic = arithmetic
        self._energy = energy
        self._random = Normals(number)
        self._odd = bool(number % 2)
        self._shift = self._random.shift

    def __call__(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        if node.op_type in QUANTISING:
            return compute([self._nudged(self._divided(*operands[:2])), *operands[1:]])
        if not self._network.is_live(node):
            return compute(operands)
        if any(map(_is_double, operands)) and not subgraphs(node):
            return self._in_float32(node, operands, compute)
        if node.op_type == "Gather" and not self._rounded_already(node.input[0]):
            return [self.stored(compute(operands)[0])]  # the same, without rounding a whole table
        data = {name for index, name in enumerate(node.input) if is_data(node, index)}
        operands = [
            self.stored(value) if name in data and not self._rounded_already(name) else value
            for name, value in zip(reads(node), operands, strict=True)
        ]
        if node.op_type in RECURRENT and nested.can_step(node) and operands[0].size:
            return nested.recurrence(node, operands, self._graph.compute, self)
        if subgraphs(node) and self._network.opset >= nested.FIRST_OPSET:
            return self._control_flow(node, operands)
        if node.op_type in _PRODUCTS | RECURRENT | {"Attention"}:
            count = 2 if node.op_type in PRODUCTS else 3
            operands[:count] = map(self.factor, operands[:count])
        if node.op_type == "Attention":  # its scores and weights are rounded too, and then summed
            operands[:3] = [self._jittered(value, 3) for value in operands[:3]]
        scores = _SCORES.get(node.op_type)
        if scores is not None and self._shift != 1 and is_float(operands[scores]):
            # Rounding makes ties, which a runtime may break in either direction.
            jitter = self._random.take(operands[scores].shape)
            jittered = operands[scores] * (1 + 2 * self._arithmetic.storage.noise * jitter)
            operands[scores] = jittered.astype(np.float32)
        results = compute(operands)
        if not self._arithmetic.narrow and sums.is_long(node, operands, results):
            results[0] = self._exactly(node, operands, results[0])
        if self._sums_matter(node) and is_float(results[0]) and results[0].size:
            error = self._summing_error(node, operands, results[0], compute)
            results[0] = np.add(results[0], error, out=error)
        if node.op_type in _APPROXIMATED:
            results[0] = self.approximated(results[0])
        if node.op_type == "Resize" and _interpolates(node) and is_float(results[0]):
            results[0] = results[0] + self._sampling_error(operands[0], results[0])
        if node.op_type in centring.NORMS:
            left = centring.norm_error(node, operands, self._random)
            results[0] = results[0] if left is None else results[0] + left
        if node.op_type in centring.MEANS:
            return [self._stored_mean(node, operands, results[0])]
        if node.op_type in _ON_THE_GRID:
            return results
        return [self.stored(value) for value in results]

    def _in_float32(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        """A node of float64, which TensorRT does not have."""
        doubles = {"operands": [*map(_is_double, operands)]}

        def in_its_types(values: Operands) -> Operands:
            results = compute(_cast(values, doubles["operands"], np.float64))
            doubles["results"] = [*map(_is_double, results)]
            return _cast(results, doubles["results"], np.float32)

        results = self(node, _cast(operands, doubles["operands"], np.float32), in_its_types)
        return _cast(
            results, doubles.get("results", doubles["operands"][:1] * len(results)), np.float64
        )

    def _exactly(self, node: NodeProto, operands: Operands, result: Array) -> Array:
        """The result in float64, so that ONNX Runtime's own error counts as noise.

        A long sum of values that are alike, or of small ones to a large one, errs to one side.
        """
        wide = _cast(operands, [*map(is_float, operands)], np.float64)
        found = evaluate(node, self._network.model, dict(zip(reads(node), wide, strict=True)))
        if not found or np.shape(found[0]) != result.shape:
            return result
        near = np.allclose(found[0], result, 0, _FURTHEST * finite_peak(result), equal_nan=True)
        return np.asarray(found[0], np.float32) if near else result

    def _rounded_already(self, name: str) -> bool:
        return name in self._network.live and name not in self._network.inputs

    def stored(self, value: Array) -> Array:
        """A tensor as it is kept between kernels."""
        if not is_float(value):
            return value
        return self._arithmetic.storage.round(value, shift=self._shift)

    def _stored_mean(self, node: NodeProto, operands: Operands, mean: Array) -> Array:
        """The mean of equal values is that value, but a kernel may round only one of the two."""
        storage, stored = self._arithmetic.storage, self.stored(mean)
        flat = centring.flat_means(node, operands, mean, storage)
        if not flat.any():
            return stored
        jittered = mean * (1 + storage.noise * self._random.take(mean.shape).astype(np.float64))
        return np.where(flat, jittered, stored).astype(np.float32)

    def factor(self, value: Array) -> Array:
        """A tensor as a product reads it."""
        if not (is_float(value) and (factors := self._arithmetic.factors)):
            return value
        return factors.round(value, truncate=self._odd, shift=self._shift)

    def approximated(self, value: Array) -> Array:
        """Fast forms of tanh and its like are off by a last place or two, and often to one side."""
        if not is_float(value):
            return value
        bits = self._arithmetic.storage.bits
        off = 2.0**-22 if bits > 11 else 2.0**-12  # float32's polynomials, or the GPU's own tanh
        return np.asarray(value * np.float32(1 + (off if self._odd else -off)))

    def summing(self, terms: float, mean_square: Array) -> Array:
        """The error of adding so many products, and of storing their sum."""
        accumulator, storage = self._arithmetic.accumulator, self._arithmetic.storage
        variance = accumulator.noise**2 * sums.steps(terms, accumulator) + 4 * storage.noise**2
        return np.asarray(self._random.take(mean_square.shape) * np.sqrt(variance * mean_square))

    def _jittered(self, value: Array, roundings: float) -> Array:
        """With as much random error as so many roundings of a product's operand cause."""
        noise = (self._arithmetic.factors or self._arithmetic.storage).noise * roundings**0.5
        return np.asarray(value * (1 + noise * self._random.take(value.shape)), value.dtype)

    def _control_flow(self, node: NodeProto, operands: Operands) -> Operands:
        storage = self._arithmetic.storage
        floats = nested.float_tensors(self._network.inferred())
        factors = self._arithmetic.factors or storage
        rounded = nested.with_rounded_bodies(node, floats, factors, storage, self._shift)
        named = dict(zip(reads(node), operands, strict=True))
        return self._graph.compute(rounded, [named[name] for name in reads(rounded)])

    def _sums_matter(self, node: NodeProto) -> bool:
        """A sum in float32 adds nothing that counts beside a narrow format's own rounding."""
        spec = self._arithmetic
        if node.op_type in _PRODUCTS:
            return spec.accumulator != FP32 or not (spec.narrow or spec.factors)
        return node.op_type in sums.SUMS and not spec.narrow

    def _nudged(self, value: Array) -> Array:
        """Push every value one way, so that all which are close to a step cross it together."""
        push = (np.abs(value) + rms(value)) * (_NEAR_STEP if self._odd else -_NEAR_STEP)
        return np.asarray(value + push, np.float32)

    def _divided(self, value: Array, scale: Array | None = None) -> Array:
        """A quantiser of a narrow type may multiply by its scale's reciprocal in that type."""
        if self._network.float_precision == "fp32" or scale is None or scale.size != 1:
            return value
        rounded = self._arithmetic.storage.round
        steps = rounded(np.asarray(value * rounded(np.asarray(1 / scale, np.float32)), np.float32))
        return np.asarray(steps * scale, np.float32).reshape(value.shape)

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
        terms = sums.terms(node, operands, result)
        energy = self._energy.get(node.output[0])
        if energy is None:
            count = len(operands) if node.op_type == "Einsum" else 1 + (node.op_type in PRODUCTS)
            squares = [np.square(value) for value in operands[:count]]
            rest = [np.zeros_like(v) if is_float(v) else v for v in operands[count:]]
            energy = np.asarray(np.abs(compute(squares + rest)[0]))
            if (swing := sums.swing(node, operands, compute)) is not None:
                energy += swing
            energy /= 2 * (terms if node.op_type in sums.SUMS - {"ReduceSum"} else 1)
            if energy.nbytes + sum(kept.nbytes for kept in self._energy.values()) < _KEPT_BYTES:
                self._energy[node.output[0]] = energy
        accumulator = self._arithmetic.accumulator if node.op_type in _PRODUCTS else FP32
        steps = terms if sums.is_serial(node, operands) else sums.steps(terms, accumulator)
        if energy.shape != result.shape:
            return np.zeros_like(result)
        error = np.square(result, out=np.empty(result.shape, np.float32))
        np.sqrt(np.add(error, energy, out=error), out=error)
        error *= np.float32(accumulator.noise * math.sqrt(steps / 3))
        if not np.isfinite(error.max()):
            error[~np.isfinite(error)] = 0
        return self._random.times(error)


def _is_double(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64


def _cast(values: Operands, which: list[bool], dtype: type) -> Operands:
    return [v.astype(dtype) if own else v for v, own in zip(values, which, strict=True)]


def _interpolates(node: NodeProto) -> bool:
    return any(entry.name == "mode" and entry.s != b"nearest" for entry in node.attribute)
