"""What every route does with one draw, whether or not it goes through ONNX."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

from parity.arrays import Tensors, digest
from parity.checking.anchor import Anchor, anchor_outputs
from parity.checking.build import Built
from parity.checking.case import Check
from parity.checking.draws import Draw
from parity.checking.gates import Gates, vacuous
from parity.checking.invariants import CLAIMS, Invariants
from parity.checking.outcome import Outcome, StageError, mismatch, stage
from parity.checking.subject import Subject
from parity.checking.witness import export_fault
from parity.environments.pool import Pool
from parity.errors import EmulationError, UnsupportedError
from parity.names import QUANTISED, Precision
from parity.numerics.compare import Comparison, Noise, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.tolerances import Override, tolerance
from parity.targets.base import Engine, with_general_kernels

DIFFERS = "the target's result differs from the native one"
GENERAL = "this is from the general kernels, not the specialised ones"

_Build = TypeVar("_Build", bound=Built)


@dataclass
class Links(ABC, Generic[_Build]):
    """One set of inputs on one route. Each link is computed at most once."""

    pool: Pool
    subject: Subject
    make_build: Callable[[], _Build]
    draw: Draw
    feeds: Tensors
    overrides: tuple[Mapping[Precision, Override], ...]
    rules: Mapping[str, OutputRule]
    checks: Collection[Check]
    anchored: bool
    step: Callable[[str], None] = lambda _: None
    """Is told what takes long."""
    general: bool = False
    """Whether these are the ``twin`` of other links."""
    checked: list[Check] = field(default_factory=list, init=False)
    """The reference-free checks that applied and passed."""
    anchor: Anchor | None = field(default=None, init=False)
    """The summary of a result that passed, if this draw is the ``anchored`` one."""

    def build_only(self, *, trust_export: bool = False) -> Outcome:
        """Go as far as the builder, for a target that has no device."""

        def build() -> Outcome:
            _ = self.make_build().engine
            return Outcome("built")

        return self._guarded(build, trust_export)

    def walk(self, *, held_to: Precision | None = None, trust_export: bool = False) -> Outcome:
        """The verdict on these inputs.

        The options serve known faults. ``held_to`` applies another precision's tolerance.
        ``trust_export`` checks the engine against the exported graph and not the native model.
        """
        return self._guarded(lambda: self._walk_both(held_to, trust_export), trust_export)

    def _walk_both(self, held_to: Precision | None, trust_export: bool) -> Outcome:
        """Where an engine has two kinds of kernel, an application meets both, so both must pass."""
        if self.general:
            return self._walk_general(held_to, trust_export)
        first = self._walk(held_to, trust_export)
        if first.verdict != "pass" or self.twin is None:
            return first
        second = self.twin._walk_general(held_to, trust_export, passed=(self.got, first))
        if second.failed:
            self.anchor = None
            return second
        metrics = {n: own.worst(second.metrics.get(n, own)) for n, own in first.metrics.items()}
        return replace(first, metrics=metrics, resembles=first.resembles or second.resembles)

    def _walk_general(
        self,
        held_to: Precision | None,
        trust_export: bool,
        passed: tuple[Tensors, Outcome] | None = None,
    ) -> Outcome:
        """``passed`` is a result that need not be judged again."""
        try:
            if passed and digest(passed[0]) == digest(self.got):
                return passed[1]
            outcome = self._walk(held_to, trust_export)
        except StageError as error:
            outcome = Outcome("error", error.stage, str(error))
        return replace(outcome.noting(GENERAL), general=True) if outcome.failed else outcome

    @cached_property
    def twin(self) -> Self | None:
        """The same links with the engine's general kernels, if it has those beside these."""
        with stage("engine"):
            if self.general or with_general_kernels(self.make_build().engine) is None:
                return None
        return self._sibling(general=True)

    def _sibling(self, *, general: bool = False) -> Self:
        """The same links, to judge another result of the target."""
        other = replace(self, checks=(), anchored=False, general=general, step=lambda _: None)
        other.native, other.gates, other._reference = self.native, self.gates, self._reference
        return other

    def only(self, outputs: Collection[str]) -> Self:
        """The same links, with these outputs alone held against the reference and native ones."""
        part = replace(self, anchored=False)
        vars(part).update({k: v for k, v in vars(self).items() if k in ("got", "gates")})
        part.native = {name: self.native[name] for name in outputs}
        part._reference = self._reference and {name: self._reference[name] for name in outputs}
        if twin := vars(self).get("twin"):
            part.twin = twin.only(outputs)
        return part

    @cached_property
    def native(self) -> Tensors:
        """The framework's own result."""
        return self.subject.native(self.draw, self.feeds)

    @cached_property
    def got(self) -> Tensors:
        """The target's result."""
        feeds = self.gates.feeds
        self.step("converting, building and running the engine")
        engine = self.make_build().engine
        got = self._run((self.general and with_general_kernels(engine)) or engine, feeds)
        self.step("emulating the precision, to derive the tolerance")
        return got

    @cached_property
    def gates(self) -> Gates:
        """The comparisons for these inputs."""
        gates = self._gates()
        self.step("running the graph on the CPU")
        return gates

    def _gates(self) -> Gates:
        export = self.subject.export
        return Gates(export.feeds(self.feeds), export.outputs, self.overrides, self.rules)

    @abstractmethod
    def _walk(self, held_to: Precision | None, trust_export: bool) -> Outcome:
        """Follow the chain, as far as the first link that is seen to depart."""

    @property
    @abstractmethod
    def _exported(self) -> bool:
        """Whether the engine comes from the subject's export, which may then be to blame."""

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
            advice = "\na plain rtol and atol need no emulation"
            outcome = Outcome(
                "error", None, f"no tolerance can be derived: the emulator {error}{advice}"
            )
        if not outcome.failed or outcome.stage == "native" or trust_export:
            return outcome
        try:
            return self._earlier_fault(outcome) or outcome
        except StageError as error:
            return Outcome("error", error.stage, str(error))
        except UnsupportedError:  # the model refuses this draw, so nothing earlier can be held up
            return outcome

    def _earlier_fault(self, later: Outcome) -> Outcome | None:
        if fault := self._native_fault(None):
            return fault
        if not self._exported or (later.verdict, later.stage) == ("error", "export"):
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
            return self.gates.exported(got, self.native, self.subject.interpreter)
        except EmulationError:
            return self.gates.on_cpu(got, self.native, None)

    @cached_property
    def _reference(self) -> Tensors | None:
        return self.subject.reference(self.draw, self.feeds)

    def _native_fault(self, graph: Interpreter | None) -> Outcome | None:
        if self._reference is None:
            return None
        gates = self.gates if graph else Gates({}, {}, self.overrides, self.rules)
        found = gates.on_cpu(self.native, self._reference, graph)
        if found.agrees:
            return None
        what = "the native result differs from the float64 reference"
        return mismatch("native", what, found, compared=False)

    def _vacuous(self) -> Outcome | None:
        cause = vacuous(self.native)
        return Outcome("error", None, f"nothing can be checked: {cause}") if cause else None

    def _by_fixed_bounds(self, precision: Precision) -> Outcome:
        """The verdict where there is no graph to emulate, so that only the ceiling applies."""
        if fault := self._native_fault(None) or self._vacuous():
            return fault
        found = compare(self.got, self.native, self.gates.tolerance(precision), None, self.rules)
        if not found.agrees:
            return mismatch("engine", DIFFERS, found, compared=True)
        return Outcome("pass", metrics=found.metrics, compared=True)

    def _passed(
        self,
        found: Comparison,
        want: Tensors,
        precision: Precision,
        graphs: tuple[Interpreter, Interpreter],
        noise: Noise | None = None,
    ) -> Outcome:
        """Finish with a result that agrees. ``graphs`` are the export and what the engine runs."""
        build, gates, (source, expected) = self.make_build(), self.gates, graphs
        self.checked.clear()
        self.step("checking the engine against itself")
        invariants = Invariants(build, source, expected, gates, self.got, precision, self._run)
        for name, own in invariants.check(self.checks):
            if not own.agrees:
                return mismatch("engine", CLAIMS[name], own, compared=True)
            self.checked.append(name)
        if self.anchored:
            outputs = anchor_outputs(
                self.got,
                self.native,
                twins=invariants.twins,
                fp32=gates.emulation(source, "fp32"),
                own=noise or gates.emulation(expected, precision),
                calibrator=build.recipe.calibrator,
            )
            kernels = build.inspection.kernels if build.target.times_kernels else None
            self.anchor = Anchor(outputs=outputs, kernels=kernels)
        size = coarser = None
        if precision not in QUANTISED:
            size = gates.noise_ratio(self.got, want, source, precision)
        if precision == "fp32" and gates.tolerance(precision) != tolerance(precision):
            # Only the shipped row is tight enough for passing it to show that fp32 ran.
            noise = gates.emulation(source, precision)
            if not compare(self.got, want, tolerance(precision), noise, self.rules).agrees:
                coarser = gates.resembles(self.got, want, source, precision)
        return Outcome(
            "pass", metrics=found.metrics, compared=True, noise_ratio=size, resembles=coarser
        )

    def _engine_fault(self, found: Comparison, want: Tensors, graph: Interpreter) -> Outcome:
        """Blame the engine, and say if a coarser precision would explain its error."""
        precision = self.make_build().recipe.precision
        outcome = mismatch("engine", DIFFERS, found, compared=True)
        values = found.departure and found.departure.kind == "values"
        if coarser := values and self.gates.resembles(self.got, want, graph, precision):
            return outcome.noting(f"asked {precision}, error matches {coarser}", resembles=coarser)
        return outcome
