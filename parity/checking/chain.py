"""Putting one draw down the chain through ONNX, and blaming the first link that departs."""

from __future__ import annotations

from dataclasses import replace

from parity.arrays import Tensors
from parity.checking.build import Build
from parity.checking.links import Links
from parity.checking.outcome import Outcome, mismatch
from parity.checking.witness import unspecified_shape
from parity.errors import EmulationError
from parity.names import Precision
from parity.numerics.compare import Comparison, compare
from parity.numerics.onnx.quantise import with_exact_weights
from parity.numerics.onnx.specified import by_reference


class Chain(Links[Build]):
    """One set of inputs, on a route whose engine is built from the export."""

    @property
    def _exported(self) -> bool:
        return not self.subject.is_onnx

    def walk(self, *, held_to: Precision | None = None, trust_export: bool = False) -> Outcome:
        outcome = super().walk(held_to=held_to, trust_export=trust_export)
        return self._arbitrated(outcome, held_to) if self.subject.is_onnx else outcome

    def _arbitrated(self, outcome: Outcome, held_to: Precision | None) -> Outcome:
        """An ONNX file's native result is ONNX Runtime's, so ONNX itself has the last word."""
        on_itself = outcome.verdict == "pass" and self.make_build().target.runtime.device == "cpu"
        if not (on_itself and self.anchored) and outcome.verdict != "mismatch":
            return outcome
        export, feeds = self.subject.export, self.gates.feeds
        if wrong := unspecified_shape(self.pool, export, feeds, self.native):
            what = "ONNX Runtime, which gives an ONNX file's native result, departs from the opset"
            return mismatch("engine" if on_itself else "native", what, wrong, compared=True)
        try:
            specified = export.results(by_reference(self.subject.interpreter, feeds))
        except EmulationError:
            return outcome
        if self._against_native(specified).agrees:
            return outcome
        again = replace(self)
        again.native, again.got = specified, self.got
        second = Links.walk(again, held_to=held_to)
        if second.failed and not on_itself:
            return outcome
        self.checked, self.anchor = again.checked, again.anchor
        return second.noting("ONNX Runtime departs from ONNX's reference evaluator, which was used")

    def _walk(self, held_to: Precision | None, trust_export: bool) -> Outcome:
        native, source = self.native, self.subject.interpreter
        exported = self.gates.emulation(source, "fp32")
        try:
            _ = exported.outputs
        except EmulationError:
            precision = self.make_build().recipe.precision
            if self.gates.tolerance(precision).noise is not None or trust_export:
                _ = self.got  # if the target cannot run it either, that is the fault to report
                raise
            return self._by_fixed_bounds(precision)
        if fault := (None if trust_export else self._native_fault(source)) or self._vacuous():
            return fault
        build, got = self.make_build(), self.got
        want = {name: exported.outputs[name] for name in native} if trust_export else native
        found = self.gates.engine(got, want, build, held_to)
        if not found.agrees:
            return self._blame(found, want, build)
        if build.quantised and not trust_export:
            # Both gates start from the export, and the loss ceiling is too wide to check it.
            plain = self._against_native(exported.outputs)
            if not plain.agrees:
                what = "the simulation cannot be trusted: in float32 it differs from native"
                return mismatch("convert", what, plain, compared=True)
        precision = held_to or build.recipe.precision
        return self._passed(found, want, precision, (source, build.expected))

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
                and not gates.loss(simulated.outputs, want, build.recipe, alone).agrees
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
            plain = gates.emulation(build.source, "fp32").outputs  # the emulator has faults too
            sound = not own.agrees and self._against_native(plain).agrees
            if sound and not gates.tolerance(precision).exact:
                what = f"the graph converted to {precision} differs from the native model"
                return mismatch("convert", what, own, compared=True)
        return self._engine_fault(found, want, build.source)
