"""Routes on which parity does not build the engine from the export.

The framework converts the model itself, or the user brings the engine. An export is then only the
graph on which rounding is emulated, and its own faults are not the item's.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from parity.arrays import Tensors, widen
from parity.checking.build import Built, Recipe
from parity.checking.gates import Gates
from parity.checking.links import DIFFERS, Links
from parity.checking.outcome import Outcome, StageError, mismatch, stage
from parity.checking.subject import Subject
from parity.errors import EmulationError, UnsupportedError
from parity.names import QUANTISED, Precision, Stage
from parity.numerics.compare import compare
from parity.numerics.metrics import rms
from parity.numerics.onnx.coarse import CoarseEmulation, peaks
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import PRODUCTS
from parity.numerics.tolerances import Bounds, tolerance
from parity.targets.base import Engine, Target
from parity.targets.embedded import EmbeddedTarget

# An engine quantises fewer tensors than the simulation does, but this is far above fp16's error.
_LEAST_INT8_SHARE = 0.15


class DirectBuild(Built):
    """An engine that takes the model's own names. ``recipe`` has those names too."""

    def __init__(
        self,
        subject: Subject,
        target: Target | EmbeddedTarget,
        recipe: Recipe,
        folder: Path,
        make: tuple[Stage, Callable[[], Engine]],
        *,
        exported: bool = False,
    ) -> None:
        super().__init__(target, recipe, folder)
        self._subject = subject
        self._stage, self._factory = make
        self.exported = exported
        """Whether the user made the engine from the subject's export."""

    def _make(self) -> Engine:
        self.folder.mkdir(parents=True, exist_ok=True)
        with stage(self._stage):
            return self._factory()

    @cached_property
    def graph(self) -> Interpreter | str:
        """The export, or why there is none."""
        try:
            return self._subject.interpreter
        except (StageError, UnsupportedError) as error:
            return "the export to ONNX fails: " + str(error).partition("\n")[0]

    @property
    def arithmetic(self) -> frozenset[str]:
        return PRODUCTS if isinstance(self.graph, str) else self.graph.network.arithmetic

    @cached_property
    def cached(self) -> Engine | None:
        """The model as the framework loads it from its cache, where it keeps one."""
        if not isinstance(self.target, EmbeddedTarget):
            return None
        with stage("engine"):
            return self.engine.reloaded()

    def close(self) -> None:
        super().close()
        if cached := vars(self).get("cached"):
            cached.close()

    @cached_property
    def ranges(self) -> Mapping[str, float]:
        """Each tensor's peak over the calibration batches."""
        feeds = self._subject.export.feeds
        return peaks(self._subject.interpreter, [*map(feeds, self.recipe.samples())])


class DirectChain(Links[DirectBuild]):
    """One set of inputs on such a route."""

    @property
    def _exported(self) -> bool:
        return self.make_build().exported

    def _gates(self) -> Gates:
        if isinstance(self.make_build().graph, str):
            return Gates(self.feeds, {}, self.overrides, self.rules)
        return super()._gates()

    def _run(self, engine: Engine, feeds: Tensors) -> Tensors:
        own = self.feeds if feeds is self.gates.feeds else self.subject.export.own_feeds(feeds)
        with stage("engine"):
            return {name: widen(value) for name, value in engine.run(own).items()}

    def _yardstick(self) -> Interpreter | str:
        """The export if it computes the native result on these inputs, or else why it is no use."""
        graph = self.make_build().graph
        if isinstance(graph, str):
            return graph
        try:
            if self._against_native(self.gates.emulation(graph, "fp32").outputs).agrees:
                return graph
        except EmulationError as error:
            return f"the emulator {error}"
        return "the export to ONNX differs from the native model"

    def _walk(self, held_to: Precision | None, trust_export: bool) -> Outcome:
        self.checks = [name for name in self.checks if name != "reload"]
        outcome, build = self._judged(held_to), self.make_build()
        if outcome.verdict == "pass" and build.cached is not None:
            again = self._sibling()
            again.got = self._run(build.cached, self.gates.feeds)
            second = again._judged(held_to)
            if second.failed:
                outcome = second.noting("this is the model from the cache; the first one was right")
            else:
                self.checked.append("reload")
        caveat = isinstance(build.target, EmbeddedTarget) and build.target.caveat
        if caveat and (coverage := build.coverage) and coverage.outside:
            return outcome.noting(f"{caveat}; {coverage}")
        return outcome

    def _judged(self, held_to: Precision | None) -> Outcome:
        native, build, graph = self.native, self.make_build(), self._yardstick()
        precision = held_to or build.recipe.precision
        if isinstance(graph, str):
            if precision != "fp32" and self.gates.tolerance(precision).noise is not None:
                cause = f"no tolerance can be derived, since {graph}; give a plain rtol and atol"
                return Outcome("error", None, cause)
            return self._by_fixed_bounds(precision).noting(f"held to fixed bounds, since {graph}")
        if fault := self._native_fault(graph) or self._vacuous():
            return fault
        own = graph.network.precision
        if own not in ("fp32", build.recipe.precision):
            raise UnsupportedError(f"the model is in {own} already, so it is checked at {own} only")
        if precision in QUANTISED and own == "fp32" and graph.network.arithmetic:
            return self._quantised(graph, precision)
        if precision in QUANTISED and own == precision:
            found = self.gates.quantised(self.got, native, graph, build.recipe)
        else:
            found = self.gates.within(self.got, native, graph, precision)
        if found.departure is None:
            return self._passed(found, native, precision, (graph, graph))
        if why := self.gates.fault_of_precision(found.departure, graph, precision):
            return mismatch("convert", why, found, compared=True)
        return self._engine_fault(found, native, graph)

    def _quantised(self, graph: Interpreter, precision: Precision) -> Outcome:
        """The runtime's scales are unknown, so its error is held against a coarser simulation's."""
        build, gates = self.make_build(), self.gates
        if precision != "int8" or not isinstance(build.target, EmbeddedTarget):
            raise UnsupportedError(
                f"the model has no {precision} QuantizeLinear and DequantizeLinear nodes, so the "
                "scales that the engine uses are not known"
            )
        noise = CoarseEmulation(graph, gates.feeds, gates.names, build.ranges)
        row = gates.tolerance(precision)
        if row.noise is not None:  # its ceiling is meant for the distance from a simulation
            row = row.model_copy(update={"ceiling": Bounds(cosine=0)})
        first = compare(self.got, self.native, row, noise, self.rules)
        found = gates.loss(self.got, self.native, build.recipe, first)
        if found.departure is None:
            self.checks = [name for name in self.checks if name == "repeat"]
            outcome = self._passed(found, self.native, precision, (graph, graph), noise)
            return replace(outcome, resembles=self._apparent(graph, noise))
        if found.departure.kind == "loss":
            what = f"{precision} loses too much, also when simulated; check the calibration"
            return mismatch("convert", what, found, compared=True)
        what = f"{DIFFERS} by more than {precision} explains"
        return mismatch("engine", what, found, compared=True)

    def _apparent(self, graph: Interpreter, noise: CoarseEmulation) -> Precision | None:
        """The precision that an error within int8's bounds looks like, if it tells."""
        for precision in ("fp32", "fp16"):
            own = self.gates.emulation(graph, precision)
            if compare(self.got, self.native, tolerance(precision), own, self.rules).agrees:
                return precision
        for name, want in self.native.items():
            spread = noise.spread(name, 1)
            coarse = max((rms(run - spread.plain) for run in spread.runs), default=0.0)
            if want.dtype.kind == "f" and 0 < _LEAST_INT8_SHARE * coarse < rms(
                self.got[name] - want
            ):
                return "int8"
        return None
