"""Putting one draw down the chain, and blaming the first link that departs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from parity.arrays import Tensors
from parity.checking.anchor import Anchor, anchor_outputs
from parity.checking.build import Build
from parity.checking.case import Check
from parity.checking.draws import Draw
from parity.checking.gates import Gates, vacuous
from parity.checking.invariants import CLAIMS, Invariants
from parity.checking.outcome import Outcome, StageError, mismatch, stage
from parity.checking.subject import Subject
from parity.checking.witness import export_fault
from parity.environments.pool import Pool
from parity.errors import EmulationError, UnsupportedError
from parity.names import Precision
from parity.numerics.compare import Comparison, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.quantise import with_exact_weights
from parity.numerics.tolerances import Override, tolerance
from parity.targets.base import Engine


@dataclass
class Chain:
    """One set of inputs on one route. Each link is computed at most once."""

    pool: Pool
    subject: Subject
    make_build: Callable[[], Build]
    draw: Draw
    feeds: Tensors
    overrides: tuple[Mapping[Precision, Override], ...]
    rules: Mapping[str, OutputRule]
    checks: Collection[Check]
    anchored: bool
    checked: list[Check] = field(default_factory=list, init=False)
    """The reference-free checks that applied and passed."""
    anchor: Anchor | None = field(default=None, init=False)
    """The summary of a result that passed, if this draw is the ``anchored`` one."""

    def build_only(self) -> Outcome:
        """Go as far as the builder, for a target that has no device."""

        def build() -> Outcome:
            _ = self.make_build().engine
            return Outcome("built")

        return self._guarded(build)

    def walk(self, *, held_to: Precision | None = None, trust_export: bool = False) -> Outcome:
        """The verdict on these inputs.

        The options serve known faults. ``held_to`` applies another precision's tolerance.
        ``trust_export`` checks the engine against the exported graph and not the native model.
        """
        return self._guarded(lambda: self._walk(held_to, trust_export), trust_export)

    @cached_property
    def native(self) -> Tensors:
        """The framework's own result."""
        return self.subject.native(self.draw, self.feeds)

    @cached_property
    def got(self) -> Tensors:
        """The target's result."""
        return self._run(self.make_build().engine, self.gates.feeds)

    @cached_property
    def gates(self) -> Gates:
        """The comparisons for these inputs."""
        export = self.subject.export
        return Gates(export.feeds(self.feeds), export.outputs, self.overrides, self.rules)

    @cached_property
    def _reference(self) -> Tensors:
        return self.subject.reference(self.draw, self.feeds)

    def _run(self, engine: Engine, feeds: Tensors) -> Tensors:
        with stage("engine"):
            return self.subject.export.results(engine.run(feeds))

    def _guarded(self, walk: Callable[[], Outcome], trust_export: bool = False) -> Outcome:
        """Run ``walk``. If a later link fails, first see whether an earlier one is at fault."""
        try:
            outcome = walk()
        except UnsupportedError as error:
            return Outcome("unsupported", message=str(error))
        except StageError as error:
            outcome = Outcome("error", error.stage, str(error))
        except EmulationError as error:
            outcome = Outcome("error", None, f"no tolerance can be derived: the emulator {error}")
        native_crashed = (outcome.verdict, outcome.stage) == ("error", "native")
        if not outcome.failed or native_crashed or trust_export:
            return outcome
        try:
            return self._earlier_fault(outcome) or outcome
        except StageError as error:
            return Outcome("error", error.stage, str(error))

    def _earlier_fault(self, later: Outcome) -> Outcome | None:
        if fault := self._native_fault(None):
            return fault
        if later.verdict == "error" and later.stage == "export":
            return None
        return export_fault(
            self.pool,
            self.subject.export,
            self.gates.feeds,
            self.native,
            self._against_native,
            compared=later.compared,
        )

    def _against_native(self, got: Tensors) -> Comparison:
        try:
            return self.gates.on_cpu(got, self.native, self.subject.interpreter)
        except EmulationError:
            return self.gates.on_cpu(got, self.native, None)

    def _native_fault(self, graph: Interpreter | None) -> Outcome | None:
        gates = self.gates if graph else Gates({}, {}, self.overrides, self.rules)
        found = gates.on_cpu(self.native, self._reference, graph)
        if found.agrees:
            return None
        what = "the native result differs from the float64 reference"
        return mismatch("native", what, found, compared=False)

    def _walk(self, held_to: Precision | None, trust_export: bool) -> Outcome:
        native, source = self.native, self.subject.interpreter
        exported = self.gates.emulation(source, "fp32")
        if not trust_export and (fault := self._native_fault(source)):
            return fault
        if cause := vacuous(native):
            return Outcome("error", None, f"nothing can be checked: {cause}")
        build, got = self.make_build(), self.got
        want = exported.outputs if trust_export else native
        precision = held_to or build.recipe.precision
        found = self.gates.engine(got, want, build, held_to)
        if not found.agrees:
            return self._blame(found, want, build)
        if build.quantised and not trust_export:
            # Both gates start from the export, and the loss ceiling is too wide to check it.
            plain = self._against_native(exported.outputs)
            if not plain.agrees:
                what = "the simulation cannot be trusted: in float32 it differs from native"
                return mismatch("convert", what, plain, compared=True)

        self.checked.clear()
        invariants = Invariants(build, self.gates, got, precision, self._run)
        for name, own in invariants.check(self.checks):
            if not own.agrees:
                return mismatch("engine", CLAIMS[name], own, compared=True)
            self.checked.append(name)
        if self.anchored:
            outputs = anchor_outputs(
                got,
                native,
                twins=invariants.twins,
                fp32=exported,
                own=self.gates.emulation(build.expected, precision),
                calibrator=build.recipe.calibrator,
            )
            kernels = build.inspection.kernels if build.target.times_kernels else None
            self.anchor = Anchor(outputs=outputs, kernels=kernels)
        size = None if build.quantised else self.gates.noise_ratio(got, want, source, precision)
        coarser = None
        if precision == "fp32" and self.gates.tolerance(precision) != tolerance(precision):
            # Only the shipped row is tight enough for passing it to show that fp32 ran.
            coarser = self.gates.resembles(got, want, source, precision)
        return Outcome(
            "pass", metrics=found.metrics, compared=True, noise_ratio=size, resembles=coarser
        )

    def _blame(self, found: Comparison, want: Tensors, build: Build) -> Outcome:
        """Choose between convert and engine. Earlier links get their turn afterwards."""
        precision, gates = build.recipe.precision, self.gates
        kind = found.departure and found.departure.kind
        if build.quantised:
            simulated = gates.emulation(build.expected, precision)
            alone = compare(
                simulated.outputs, simulated.outputs, gates.cpu_tolerance, None, self.rules
            )
            if (
                kind in ("loss", "class")
                and not gates.loss(simulated.outputs, want, build, alone).agrees
            ):
                what = f"{precision} loses too much, also when simulated; check the calibration"
                return mismatch("convert", what, found, compared=True)
            what = f"the engine differs from the simulated {precision} graph"
            exact = self.subject.export.results(with_exact_weights(build.expected, gates.feeds))
            if gates.within(self.got, exact, build.expected, precision).agrees:
                what += f": it left the weights in float32, so it did not run in {precision}"
            return mismatch("engine", what, found, compared=True)

        if found.departure and (
            cause := gates.fault_of_precision(found.departure, build.source, precision)
        ):
            return mismatch("convert", cause, found, compared=True)
        if build.converted is not None:
            converted = gates.emulation(build.converted, "fp32").outputs
            own = gates.within(converted, want, build.source, precision)
            if not own.agrees and not gates.tolerance(precision).exact:
                what = f"the graph converted to {precision} differs from the native model"
                return mismatch("convert", what, own, compared=True)
        what = "the target's result differs from the native one"
        outcome = mismatch("engine", what, found, compared=True)
        coarser = kind == "values" and gates.resembles(self.got, want, build.source, precision)
        if coarser:
            note = f"asked {precision}, error matches {coarser}"
            return replace(outcome, message=f"{outcome.message}\n{note}", resembles=coarser)
        return outcome
