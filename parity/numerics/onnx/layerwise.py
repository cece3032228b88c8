"""Emulating a reduced precision layer by layer, with any layers kept in float32.

Unlike the emulation that tolerances come from, this one overflows, and draws no random errors.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from parity.arrays import Array, Tensors
from parity.formats import FP32, saturated
from parity.numerics.metrics import ratio, rms
from parity.numerics.onnx import quantise
from parity.numerics.onnx.interpreter import Compute, Interpreter, Operands, float_peaks, is_float
from parity.numerics.onnx.network import is_data, node_name, reads, writes
from parity.numerics.onnx.typed import stays_wide
from parity.precisions import PRECISIONS, QUANTISED, Precision

_STORAGE = {name: spec.storage for name, spec in PRECISIONS.items() if spec.narrow}
REDUCED = (*_STORAGE, *QUANTISED)
"""The precisions that are chosen layer by layer."""


@dataclass(frozen=True)
class Effect:
    """What the precision does at one layer. Errors are as ``relative_error`` gives them."""

    node: NodeProto
    narrowed: bool
    error: float | None
    """The error of this layer's result, including what earlier layers passed on."""
    added: float | None
    """The error of its result when it is given exact operands."""
    overflows: Mapping[str, float]
    """The peak of each operand and result that does not fit the format."""


def relative_error(got: Array, want: Array, largest: float) -> float | None:
    """The relative L2 error over the values that fit a format. None if one of them is lost."""
    if got.shape != want.shape:
        return None
    fits = np.abs(want) <= largest
    if not fits.all():
        got, want = got[fits], want[fits]
    with np.errstate(all="ignore"):
        error = rms(got - want)
    return ratio(error, rms(want) or 1.0) if np.isfinite(error) else None


def largest_value(precision: Precision) -> float:
    """The largest magnitude that a tensor between layers can have."""
    return _STORAGE.get(precision, FP32).largest


class Narrowing:
    """A graph as ``retype`` or ``quantise`` would convert it, without a copy of its weights."""

    def __init__(
        self, source: Interpreter, precision: Precision, ranges: Mapping[str, float]
    ) -> None:
        self._source, self._precision, self._ranges = source, precision, ranges
        self._storage = _STORAGE.get(precision)
        self._largest = largest_value(precision)
        network = source.network
        nodes = quantise.products(network)
        if self._storage:
            nodes = [n for n in network.nodes if network.is_live(n) and not stays_wide(n)]
        self._narrow = {node.output[0] for node in nodes}

    def run(self, feeds: Tensors, keep: Collection[str]) -> Tensors:
        """The outputs, with the named layers in float32."""

        def step(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            narrow = self._is_narrow(node, keep)
            return self._compute(node, operands, compute) if narrow else compute(operands)

        return self._source.run(feeds, step)

    def effects(self, feeds: Tensors, keep: Collection[str]) -> list[Effect]:
        """What the precision does at each layer, with the layers named in ``keep`` in float32.

        The float32 run and the narrow one advance together, node by node. So each tensor can be
        compared at once, and freed after the last node that reads it.
        """
        network, found = self._source.network, []
        readers = Counter(name for node in network.nodes for name in reads(node))
        shadows: dict[str, Array] = {}

        def step(node: NodeProto, operands: Operands, compute: Compute) -> Operands:
            names, written = reads(node), writes(node)
            exact, narrow = compute(operands), self._is_narrow(node, keep)
            lossy = [shadows.get(n, value) for n, value in zip(names, operands, strict=True)]
            lossy = self._compute(node, lossy, compute) if narrow else compute(lossy)
            shadows.update(zip(written, lossy, strict=True))
            readers.subtract(names)
            for name in (*names, *written):
                if not readers[name]:
                    shadows.pop(name, None)
            if network.is_live(node) and any(map(is_float, (*operands, *exact))):
                alone = self._compute(node, operands, compute) if narrow else exact
                peaks = float_peaks(node, operands, exact)
                over = {n: size for n, size in peaks.items() if narrow and size > self._largest}
                errors = (self._error(results[0], exact[0]) for results in (lossy, alone))
                found.append(Effect(node, narrow, next(errors), next(errors), over))
            return exact

        self._source.run(feeds, step)
        return found

    def _error(self, got: Array, want: Array) -> float | None:
        return relative_error(got, want, self._largest) if is_float(want) else 0.0

    def _is_narrow(self, node: NodeProto, keep: Collection[str]) -> bool:
        return node.output[0] in self._narrow and node_name(node) not in keep

    def _compute(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        named = dict(zip(reads(node), operands, strict=True))
        if self._storage is None:
            for index, name in enumerate(node.input[:2]):
                if name in self._source.constants or name in self._ranges:
                    reach = None if name in self._source.constants else self._ranges[name]
                    named[name] = quantise.rounded(node, index, named[name], self._precision, reach)
            return compute([*named.values()])
        cast = self._storage.cast
        for index, name in enumerate(node.input):
            if is_data(node, index) and is_float(named.get(name)):
                constant = name in self._source.constants  # which the conversion saturates
                named[name] = cast(
                    saturated(named[name], self._largest) if constant else named[name]
                )
        return [cast(value) if is_float(value) else value for value in compute([*named.values()])]
