"""Engines that parity does not build from the export: a framework's, or the user's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from parity.arrays import Tensors, widen
from parity.checking.build import Alternative, Build, Recipe
from parity.checking.comparator import Comparator
from parity.checking.exposed import affordable
from parity.errors import UnsupportedError
from parity.models.base import SourceModel
from parity.names import Check, Stage
from parity.numerics.compare import Comparison, Noise
from parity.numerics.onnx.coarse import peaks
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.kinds import PRODUCTS
from parity.numerics.tolerances import Bounds
from parity.precisions import QUANTISED, Precision
from parity.results.outcome import StageError, stage
from parity.targets.base import Engine, Target
from parity.targets.inside.compiled import Compiled


class ExternalBuild(Build):
    """The engine and the recipe have the model's own names.

    ``make`` gives the engine, and ``blamed`` is the stage at fault if that fails.
    """

    def __init__(
        self,
        model: SourceModel,
        target: Target | None,
        recipe: Recipe,
        folder: Path,
        blamed: Stage,
        make: Callable[[], Engine],
    ) -> None:
        super().__init__(target, recipe, folder)
        self._model, self._blamed, self._factory = model, blamed, make
        self._in_framework = bool(target and target.spec.framework)
        self._cached: Engine | None = None
        self._inner: tuple[Comparator, Tensors] | None = None

    def _make(self) -> Engine:
        self.folder.mkdir(parents=True, exist_ok=True)
        with stage(self._blamed):
            return self._factory()

    def run(self, engine: Engine, comparator: Comparator) -> Tensors:
        return {name: widen(value) for name, value in engine.run(comparator.inputs).items()}

    @property
    def source(self) -> Interpreter:
        return self._model.interpreter

    @property
    def arithmetic(self) -> frozenset[str]:
        try:
            return super().arithmetic
        except (StageError, UnsupportedError):  # there is no export
            return PRODUCTS

    @property
    def quantised(self) -> bool:
        return self.recipe.precision in QUANTISED and self.source.network.precision in QUANTISED

    @property
    def hidden_scales(self) -> bool:
        return self._in_framework and self.recipe.precision == "int8" and self._lacks_scales

    @property
    def _lacks_scales(self) -> bool:
        plain = self.source.network.precision == "fp32"
        return self.recipe.precision in QUANTISED and plain and bool(self.arithmetic)

    def check_precision(self) -> None:
        own, asked = self.source.network.precision, self.recipe.precision
        if own not in ("fp32", asked):
            raise UnsupportedError(f"the model is in {own} already, so it is checked at {own} only")
        if self._lacks_scales and not self.hidden_scales:
            raise UnsupportedError(
                f"the model has no {asked} QuantizeLinear and DequantizeLinear nodes, so the "
                "scales that the engine uses are not known"
            )

    def ceiling_will_do(self, precision: Precision) -> bool:
        return precision == "fp32" and self.target is not None

    @cached_property
    def _ranges(self) -> Mapping[str, float]:
        """Each tensor's peak over the calibration batches."""
        return peaks(self.source, [*map(self._model.export.feeds, self.recipe.samples())])

    def noise(self, comparator: Comparator, precision: Precision) -> Noise:
        if self.hidden_scales and precision in QUANTISED:
            return comparator.coarse(self.source, self._ranges)
        return super().noise(comparator, precision)

    def compare(
        self,
        comparator: Comparator,
        got: Tensors,
        want: Tensors,
        precision: Precision | None = None,
    ) -> Comparison:
        """With hidden scales, the error may be that of a simulation which quantises everything."""
        precision = precision or self.recipe.precision
        if not (self.hidden_scales and precision in QUANTISED):
            return super().compare(comparator, got, want, precision)
        if self._seen_without_int8:
            return comparator.within(got, want, self.source, "fp16")
        row = comparator.tolerance(precision)
        if row.noise is not None:  # its ceiling is meant for the distance from a simulation
            row = row.model_copy(update={"ceiling": Bounds(cosine=0)})
        first = comparator.compare(got, want, row, self.noise(comparator, precision))
        return comparator.loss(got, want, precision, first)

    @property
    def _seen_without_int8(self) -> bool:
        """With an implicit batch, the framework builds further engines, which are not seen."""
        if self.recipe.builder.max_batch:
            return False
        seen = self.inspection
        floats = (layer.precisions and "int8" not in layer.precisions for layer in seen.layers)
        return all(floats) and not seen.int8_tensors

    def inner_tensors(self, comparator: Comparator, *, general: bool) -> Tensors:
        if self.target is None:  # outputs from elsewhere, which may hold any of the graph's tensors
            given = self.run(self.engine, comparator)
            if given.keys() - comparator.names.keys():
                return given
        if self.cuts and isinstance(self.engine, Compiled):
            return self._from_program(self.engine, comparator)
        if self.cuts:
            why = "parity did not build this engine" if self.target else "no inner tensor was given"
            raise UnsupportedError(why)
        return {}

    def _from_program(self, engine: Compiled, comparator: Comparator) -> Tensors:
        self._require_derived_tolerance(comparator)
        if self._inner is None or self._inner[0] is not comparator:  # its other forms share them
            profile = self._model.export.profile(self.recipe.profile)
            cuts = affordable(self.cuts, self.source, comparator.feeds, profile)
            right = self.source.run(comparator.feeds, watch=cuts)
            with stage("engine"):
                outputs, inner = engine.inner(comparator.inputs, {n: right[n] for n in cuts})
            inner |= {theirs: outputs[name] for name, theirs in comparator.names.items()}
            self._inner = comparator, {name: widen(value) for name, value in inner.items()}
        return self._inner[1]

    def alternatives(self) -> list[Alternative]:
        if not self._in_framework:
            return super().alternatives()
        with stage("engine"):
            self._cached = self._cached or self.engine.reloaded()
        note = "this is the model from the cache; the first one was right"
        return [Alternative("cached", self._cached, note, ("reload",))] if self._cached else []

    def second_engine(self, check: Check, feeds: Tensors) -> Engine | None:
        """An engine with plugins is read back, since those have to save their own state."""
        return self.engine.reloaded() if check == "reload" and self._blamed == "build" else None

    def close(self) -> None:
        super().close()
        if self._cached:
            self._cached.close()
