"""Comparing results on one set of inputs, within the noise that a precision explains."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from parity.arrays import Array, Tensors, widen
from parity.frameworks.native import Export
from parity.numerics.compare import Comparison, Mismatch, Noise, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.limits import FLOAT_END, judge_loss, unsaturated
from parity.numerics.metrics import rms
from parity.numerics.onnx.coarse import CoarseEmulation
from parity.numerics.onnx.interpreter import Interpreter, zero_point
from parity.numerics.onnx.noise import Emulation
from parity.numerics.tolerances import Bounds, Override, Tolerance, tolerance
from parity.precisions import FLOATS, QUANTISED, Precision


def vacuous(want: Tensors) -> str | None:
    """Why agreeing with these outputs would show nothing, if so."""
    if not any(value.size for value in want.values()):
        return "every output is empty for these inputs"
    for name, value in want.items():
        if value.dtype.kind == "f" and value.size and not np.isfinite(value).any():
            return f"for these inputs, the model's own {name!r} is all NaN or infinite"
    return None


def _distance(got: Array, want: Array) -> float:
    """The root-mean-square error where the wanted values are finite."""
    finite = np.abs(want) < FLOAT_END
    return rms(np.asarray(got).reshape(finite.shape)[finite] - want[finite])


@dataclass(frozen=True)
class Compared(Comparison):
    """A comparison, with the tensors that were compared."""

    got: Tensors = field(default_factory=dict)
    want: Tensors = field(default_factory=dict)


@dataclass
class Comparator:
    """The comparisons for one set of inputs. It keeps each emulation, since those take long.

    Results have the model's own names, which an exporter may have changed in the ONNX graph.
    """

    inputs: Tensors
    names: Mapping[str, str]
    """The ONNX name of each output."""
    overrides: tuple[Mapping[Precision, Override], ...] = ()
    rules: Mapping[str, OutputRule] = field(default_factory=dict)
    typical: dict[str, float] = field(default_factory=dict)
    """Each output's root-mean-square value on the first inputs that share this dict."""
    export: Export | None = None
    """Tells how the ONNX graph takes the inputs, unless it takes them as they are."""

    def __post_init__(self) -> None:
        self.feeds = self.export.feeds(self.inputs) if self.export else self.inputs
        """The inputs as the ONNX graph takes them."""
        self._emulations: dict[tuple[Interpreter, Precision], Emulation] = {}
        self._coarse: CoarseEmulation | None = None

    def for_export(self, export: Export) -> Comparator:
        """The comparator for the same inputs in this export's graph."""
        return self if self.export == export else replace(self, names=export.outputs, export=export)

    def renamed(self, outputs: Tensors) -> Tensors:
        """The ONNX graph's outputs under the model's names, without any that is missing."""
        return {ours: widen(outputs[name]) for ours, name in self.names.items() if name in outputs}

    def tolerance(self, precision: Precision) -> Tolerance:
        """The row for this precision, with the project's and the case's overrides."""
        return tolerance(precision, *self.overrides)

    @property
    def cpu_tolerance(self) -> Tolerance:
        """The row for stages on the CPU, which cannot be bit-equal to a float64 reference."""
        row = self.tolerance("fp32")
        return tolerance("fp32") if row.exact else row

    def emulation(self, graph: Interpreter, precision: Precision) -> Emulation:
        """These inputs in this graph, at this precision."""
        if (graph, precision) not in self._emulations:
            self._emulations[graph, precision] = Emulation(graph, self.feeds, precision, self.names)
        return self._emulations[graph, precision]

    def coarse(self, graph: Interpreter, ranges: Mapping[str, float]) -> CoarseEmulation:
        """These inputs with every tensor in int8, for an engine that does not tell its scales."""
        self._coarse = self._coarse or CoarseEmulation(graph, self.feeds, self.names, ranges)
        return self._coarse

    def on_cpu(self, got: Tensors, want: Tensors, graph: Interpreter | None) -> Comparison:
        """Compare two float32 results. Without a graph to emulate, only the ceiling applies."""
        noise = self.emulation(graph, "fp32") if graph else None
        return self.compare(got, want, self.cpu_tolerance, noise)

    def within(
        self, got: Tensors, want: Tensors, graph: Interpreter | None, precision: Precision
    ) -> Comparison:
        """Compare two results that may differ by this precision's noise in this graph."""
        if precision == "fp16" and (graph is None or graph.network.has_empty_windows):
            got = {name: unsaturated(value, want.get(name)) for name, value in got.items()}
        noise = self.emulation(graph, precision) if graph else None
        return self.compare(got, want, self.tolerance(precision), noise)

    def compare(
        self, got: Tensors, want: Tensors, row: Tolerance, noise: Noise | None
    ) -> Comparison:
        """Compare by any row and any noise, with the case's rules for single outputs."""
        found = compare(got, want, row, noise, self.rules)
        return Compared(found.metrics, found.mismatch, got, want)

    def exported(self, got: Tensors, native: Tensors, graph: Interpreter) -> Comparison:
        """Compare an export's result with the native one, at the export's own precision."""
        precision = graph.network.precision
        if precision == "fp32":
            return self.on_cpu(got, native, graph)
        if precision not in QUANTISED:
            return self.within(got, native, graph, precision)
        # Quantised outputs are no labels: fixed-point arithmetic may land a step away.
        zeros = {n: zero_point(graph, theirs) for n, theirs in self.names.items() if n in got}
        steps = {
            n: z for n, z in zeros.items() if z is not None and got[n].dtype == native[n].dtype
        }
        got, native = (
            side | {name: side[name].astype(np.float32) - zero for name, zero in steps.items()}
            for side in (got, native)
        )
        unbounded = Tolerance(ceiling=Bounds(cosine=0))  # shapes, dtypes and integers
        first = compare(got, native, unbounded, None, self.rules)
        return (
            replace(self, typical={}).loss(got, native, precision, first) if first.agrees else first
        )

    def loss(
        self, got: Tensors, native: Tensors, precision: Precision, first: Comparison | None = None
    ) -> Comparison:
        """Hold a quantised result's distance from the native one to the row's ``loss``.

        ``first`` is an earlier comparison of ``got``, to which this one is added.
        """
        first = first or compare(got, got, self.cpu_tolerance, None, self.rules)
        ceiling = self.tolerance(precision).loss or 0.0
        metrics, mismatch = dict(first.metrics), first.mismatch
        for name, want in native.items():
            if want.dtype.kind != "f" or name not in got or got[name].shape != want.shape:
                continue
            typical = self.typical.setdefault(name, rms(want[np.isfinite(want)]))
            loss, fault = judge_loss(got[name], want, typical, ceiling)
            if name in metrics and math.isfinite(loss):
                metrics[name] = metrics[name].model_copy(update={"loss": loss})
            if fault and mismatch is None:
                mismatch = Mismatch(output=name, **fault)
        return Compared(metrics, mismatch, got, native)

    def noise_ratio(
        self, got: Tensors, want: Tensors, graph: Interpreter, precision: Precision
    ) -> float | None:
        """The error's size over that of this precision's emulation. None if that has none."""
        ratios = []
        for name, wanted in want.items():
            if wanted.dtype.kind == "f" and self.rules.get(name, OutputRule()).order == "fixed":
                spread = self.emulation(graph, precision).spread(name, 1)
                runs = (_distance(run, spread.plain) for run in spread.runs)
                noise, error = max(runs, default=0.0), _distance(got[name], wanted)
                if noise > 0 and math.isfinite(noise + error):
                    ratios.append(error / noise)
        return max(ratios, default=None)

    def resembles(
        self, got: Tensors, want: Tensors, graph: Interpreter, asked: Precision
    ) -> Precision | None:
        """The first precision coarser than the one asked for that explains the error."""
        for precision in FLOATS[FLOATS.index(asked) + 1 :] if asked in FLOATS else ():
            noise = self.emulation(graph, precision)
            if compare(got, want, tolerance(precision), noise, self.rules).agrees:
                size = self.noise_ratio(got, want, graph, precision)
                return precision if size is not None and size > 0.05 else None
        return None
