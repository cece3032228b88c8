"""The error that int8 explains, for runtimes whose scales cannot be read back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from onnx import NodeProto

from parity.arrays import Array, Tensors
from parity.errors import InputError
from parity.numerics.compare import Spread
from parity.numerics.metrics import finite_peak
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, is_float
from parity.numerics.onnx.kinds import MOVEMENT, PRODUCTS
from parity.numerics.onnx.network import is_data, reads, writes
from parity.numerics.onnx.quantise import channel_axis, channel_peaks

_LARGEST = 127
_SHIFTS = (1.0, 1.07, 0.94, 1.15)


def _on_grid(values: Array, largest: Array | float) -> Array:
    step = np.where(np.asarray(largest) > 0, largest, _LARGEST) / np.float32(_LARGEST)
    return np.asarray(np.clip(np.rint(values / step), -_LARGEST, _LARGEST) * step, np.float32)


def peaks(graph: Interpreter, batches: Sequence[Tensors]) -> dict[str, float]:
    """The largest magnitude of every float tensor that depends on the inputs."""
    found: dict[str, float] = {}

    def note(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        results = compute(operands)
        for name, value in zip((*reads(node), *writes(node)), (*operands, *results), strict=True):
            if name in graph.network.live and is_float(value):
                found[name] = max(found.get(name, 0.0), finite_peak(value))
        return results

    for batch in batches:
        graph.run(batch, note)
    return found


class CoarseEmulation:
    """One set of inputs, with every tensor and weight on a symmetric int8 grid.

    No runtime quantises more than that, so its distance from float32 bounds a sound engine's.
    """

    costly = False

    def __init__(
        self,
        graph: Interpreter,
        feeds: Tensors,
        names: Mapping[str, str],
        ranges: Mapping[str, float],
    ) -> None:
        self._graph, self._feeds, self._names, self._ranges = graph, feeds, names, ranges
        self._runs: list[Tensors] = []

    @cached_property
    def _plain(self) -> Tensors:
        return self._graph.run(self._feeds)

    def spread(self, output: str, runs: int) -> Spread:
        """The output on a few slightly different grids."""
        while len(self._runs) < min(runs, len(_SHIFTS)):
            self._runs.append(self._graph.run(self._feeds, self._quantised))
        plain, *others = (np.atleast_1d(r[self._names[output]]) for r in (self._plain, *self._runs))
        return Spread(plain, [run for run in others if run.shape == plain.shape])

    def scores(self, output: str, runs: int) -> tuple[Spread, int]:
        """Positions are not followed back to their scores."""
        raise InputError(f"ties in {output!r} cannot be judged at int8 on this target")

    def _quantised(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        shift, live = _SHIFTS[len(self._runs)], self._graph.network.is_live(node)
        position = {name: index for index, name in enumerate(node.input)}
        held = []
        for name, value in zip(reads(node), operands, strict=True):
            index = position.get(name, len(node.input))
            if name in self._graph.network.inputs and name in self._ranges:
                value = _on_grid(value, self._ranges[name] * shift)
            elif live and is_float(value) and name not in self._ranges and is_data(node, index):
                value = self._weight(node, index, value, shift)
            held.append(value)
        results = compute(held)
        if node.op_type in MOVEMENT - {"Concat"}:
            return results
        return [
            _on_grid(value, self._ranges[name] * shift) if name in self._ranges else value
            for name, value in zip(writes(node), results, strict=True)
        ]

    @staticmethod
    def _weight(node: NodeProto, index: int, value: Array, shift: float) -> Array:
        if node.op_type not in (*PRODUCTS, "Add", "Sub", "Mul") or index > 1:
            return value
        axis = channel_axis(node, index) if node.op_type in PRODUCTS else None
        return _on_grid(value, channel_peaks(value, axis) * max(shift, 1))
