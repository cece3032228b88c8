"""Holding an engine's result against the wanted one: one gate, or two if it is quantised."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from parity.arrays import Array, Tensors
from parity.checking.build import Build, Recipe
from parity.checking.outcome import Compared
from parity.names import QUANTISED, Precision
from parity.numerics.compare import Comparison, Departure, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.limits import FLOAT_END, judge_loss, unsaturated
from parity.numerics.metrics import rms
from parity.numerics.onnx.interpreter import Interpreter, zero_point
from parity.numerics.onnx.noise import Emulation
from parity.numerics.tolerances import Bounds, Override, Tolerance, tolerance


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


@dataclass
class Gates:
    """The comparisons for one set of inputs. Results use the caller's names for the outputs."""

    feeds: Tensors
    """Under the ONNX graph's names."""
    names: Mapping[str, str]
    """The ONNX name of each output."""
    overrides: tuple[Mapping[Precision, Override], ...] = ()
    rules: Mapping[str, OutputRule] = field(default_factory=dict)
    _emulations: dict[tuple[Interpreter, Precision], Emulation] = field(
        default_factory=dict, init=False
    )

    def tolerance(self, precision: Precision) -> Tolerance:
        """The row for this precision, with the project's and the case's overrides."""
        return tolerance(precision, *self.overrides)

    @property
    def cpu_tolerance(self) -> Tolerance:
        """The row for links on the CPU, which cannot be bit-equal to a float64 reference."""
        row = self.tolerance("fp32")
        return tolerance("fp32") if row.exact else row

    def emulation(self, graph: Interpreter, precision: Precision) -> Emulation:
        """These inputs in this graph, at this precision."""
        if (graph, precision) not in self._emulations:
            self._emulations[graph, precision] = Emulation(graph, self.feeds, precision, self.names)
        return self._emulations[graph, precision]

    def on_cpu(self, got: Tensors, want: Tensors, graph: Interpreter | None) -> Comparison:
        """Compare two float32 results. Without a graph to emulate, only the ceiling applies."""
        noise = self.emulation(graph, "fp32") if graph else None
        return self._compare(got, want, self.cpu_tolerance, noise)

    def within(
        self, got: Tensors, want: Tensors, graph: Interpreter, precision: Precision
    ) -> Comparison:
        """Compare two results that may differ by this precision's noise."""
        noise = self.emulation(graph, precision)
        if precision == "fp16":
            got = {name: unsaturated(value, want.get(name)) for name, value in got.items()}
        return self._compare(got, want, self.tolerance(precision), noise)

    def _compare(
        self, got: Tensors, want: Tensors, row: Tolerance, noise: Emulation | None
    ) -> Comparison:
        found = compare(got, want, row, noise, self.rules)
        return Compared(found.metrics, found.departure, got, want)

    def engine(
        self, got: Tensors, native: Tensors, build: Build, held_to: Precision | None = None
    ) -> Comparison:
        """The verdict on an engine's result, by its own precision's row or that of ``held_to``."""
        precision = held_to or build.recipe.precision
        if not build.quantised:
            return self.within(got, native, build.source, precision)
        return self.quantised(got, native, build.expected, build.recipe, precision)

    def quantised(
        self,
        got: Tensors,
        native: Tensors,
        graph: Interpreter,
        recipe: Recipe,
        held_to: Precision | None = None,
    ) -> Comparison:
        """Both gates of a result that should be this quantised graph's."""
        precision = held_to or recipe.precision
        first = self.within(got, self.emulation(graph, precision).outputs, graph, precision)
        return self.loss(got, native, recipe, first) if first.agrees else first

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
        return self.loss(got, native, Recipe(precision, {}), first) if first.agrees else first

    def loss(self, got: Tensors, native: Tensors, recipe: Recipe, first: Comparison) -> Comparison:
        """Add the second gate of a quantised result: its distance from the native one."""
        ceiling = self.tolerance(recipe.precision).loss or 0.0
        metrics, departure = dict(first.metrics), first.departure
        for name, want in native.items():
            if want.dtype.kind != "f" or name not in got or got[name].shape != want.shape:
                continue
            typical = recipe.typical.setdefault(name, rms(want[np.isfinite(want)]))
            loss, fault = judge_loss(got[name], want, typical, ceiling)
            if name in metrics and math.isfinite(loss):
                metrics[name] = metrics[name].model_copy(update={"loss": loss})
            if fault and departure is None:
                departure = Departure(output=name, **fault)
        return Compared(metrics, departure, got, native)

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

    def fault_of_precision(
        self, departure: Departure, graph: Interpreter, precision: Precision
    ) -> str | None:
        """Why the precision itself is to blame for a departure, and no kernel, if it is."""
        if departure.kind not in ("values", "nonfinite", "ceiling", "class"):
            return None
        emulation = self.emulation(graph, precision)
        overflow = emulation.overflow()
        plain = emulation.outputs  # an overflow may change nothing, as that of a mask does not
        if overflow and not self.within(emulation.overflowed(), plain, graph, precision).agrees:
            return f"{precision} overflows, which is no fault of a kernel: {overflow}"
        if departure.kind == "ceiling":
            return f"the error is what {precision} explains, but more than its ceiling allows"
        return None

    def resembles(
        self, got: Tensors, want: Tensors, graph: Interpreter, asked: Precision
    ) -> Precision | None:
        """The first precision coarser than the one asked for that explains the error."""
        coarser: tuple[Precision, ...] = ("fp32", "tf32", "fp16", "bf16")
        for precision in coarser[coarser.index(asked) + 1 :] if asked in coarser else ():
            noise = self.emulation(graph, precision)
            if compare(got, want, tolerance(precision), noise, self.rules).agrees:
                size = self.noise_ratio(got, want, graph, precision)
                return precision if size is not None and size > 0.05 else None
        return None
