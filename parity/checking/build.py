"""Converting an ONNX graph to a precision, and building an engine from it."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import onnx

from parity.arrays import Shape, Tensors
from parity.checking.comparator import Comparator
from parity.checking.exposed import Exposed, affordable
from parity.errors import UnsupportedError
from parity.names import Check, Method
from parity.numerics.compare import Comparison, Noise
from parity.numerics.onnx import quantise
from parity.numerics.onnx.blocks import find_cuts
from parity.numerics.onnx.calibration import calibrate
from parity.numerics.onnx.implicit import simulate_implicit
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.typed import retype
from parity.precisions import PRECISIONS, QUANTISED, Precision
from parity.results.outcome import StageError, stage
from parity.targets.base import Engine, Inspection, Request, Target
from parity.targets.builder import Builder
from parity.targets.coverage import Coverage
from parity.targets.latency import Latency

_WIDE = (onnx.TensorProto.INT64, onnx.TensorProto.DOUBLE)


@dataclass(frozen=True)
class Recipe:
    """How to get from a float32 graph to an engine."""

    precision: Precision
    profile: Mapping[str, tuple[Shape, Shape, Shape]]
    samples: Callable[[], Sequence[Tensors]] = list
    """Gives the calibration batches."""
    method: Method = "max"
    percentile: float = 99.99
    calibrator: bool = False
    constrain: bool = True
    family: str | None = None
    builder: Builder = field(default_factory=Builder)
    shape_values: Mapping[str, list[int]] = field(default_factory=dict)
    """The values of the ONNX graph's inputs that are shapes."""


@dataclass(frozen=True)
class Alternative:
    """Another form of an engine, which an application may meet in its place."""

    name: str
    engine: Engine
    note: str
    """What to tell if this one alone fails."""
    checks: tuple[Check, ...] = ()
    """What it has shown if it passes."""


class Build(ABC):
    """One engine, which is made when it is first needed."""

    def __init__(self, target: Target | None, recipe: Recipe, folder: Path) -> None:
        self.target = target
        """None for outputs that were produced elsewhere."""
        self.recipe = recipe
        self.folder = folder
        self._built: Engine | StageError | None = None

    @abstractmethod
    def _make(self) -> Engine:
        """Raises StageError."""

    @abstractmethod
    def run(self, engine: Engine, comparator: Comparator) -> Tensors:
        """The result of an engine of this build on the comparator's inputs."""

    @property
    @abstractmethod
    def source(self) -> Interpreter:
        """The model as an ONNX graph, before it is converted."""

    @property
    @abstractmethod
    def quantised(self) -> bool:
        """Whether the engine is quantised with the scales that ``expected`` holds."""

    @property
    def hidden_scales(self) -> bool:
        """Whether the engine is quantised with scales that cannot be read."""
        return False

    @property
    def converted(self) -> Interpreter | None:
        """The graph that the builder is given, if parity has rewritten it for the precision."""
        return None

    @property
    def expected(self) -> Interpreter:
        """The graph that the engine should compute, up to rounding."""
        return self.source

    @property
    def arithmetic(self) -> frozenset[str]:
        """The kinds of ONNX op by which the model computes."""
        return self.source.network.arithmetic

    @property
    def engine(self) -> Engine:
        """The engine. A build that failed is not tried again."""
        if self._built is None:
            try:
                self._built = self._make()
            except StageError as error:
                self._built = error
        if isinstance(self._built, StageError):
            raise self._built.with_traceback(None)
        return self._built

    @cached_property
    def inspection(self) -> Inspection:
        """What the runtime says about the engine."""
        with stage("engine"):
            return self.engine.inspect()

    @property
    def coverage(self) -> Coverage | None:
        """How much of the graph is in engines, if a framework made them and can tell."""
        if not (self.target and self.target.spec.framework and self._built):
            return None
        try:
            return self.inspection.coverage
        except StageError:
            return None

    def caveats(self) -> list[str]:
        """What makes the nodes outside the engines suspect, if there are any."""
        caveat = self.target and self.target.caveat
        coverage = self.coverage if caveat else None
        return [f"{caveat}; {coverage}"] if coverage and coverage.outside else []

    def check_precision(self) -> None:  # noqa: B027
        """Raise UnsupportedError if ``source`` cannot show what this precision should give."""

    def ceiling_will_do(self, precision: Precision) -> bool:
        """Whether the engine may be held to the row's ceiling alone if nothing can be emulated."""
        return False

    def noise(self, comparator: Comparator, precision: Precision) -> Noise:
        """The rounding that a right engine may show on the comparator's inputs."""
        return comparator.emulation(self.expected, precision)

    def compare(
        self,
        comparator: Comparator,
        got: Tensors,
        want: Tensors,
        precision: Precision | None = None,
    ) -> Comparison:
        """Compare the engine's result, by the row of its own precision unless another is given.

        A quantised result has to match its simulation, and also to be near ``want``.
        """
        own = self.recipe.precision
        if not self.quantised:
            return comparator.within(got, want, self.source, precision or own)
        simulated = comparator.emulation(self.expected, precision or own).outputs
        first = comparator.within(got, simulated, self.expected, precision or own)
        if first.mismatch and first.mismatch.kind != "ceiling":
            return first
        # Rounding explains the distance from the simulation, so that must not hide bad calibration.
        lost = comparator.loss(got, want, own, replace(first, mismatch=None))
        return replace(first, metrics=lost.metrics) if lost.agrees and not first.agrees else lost

    @cached_property
    def cuts(self) -> list[str]:
        """The tensors at which the model's blocks end. A shallow model has none."""
        return find_cuts(self.source.network)

    @abstractmethod
    def inner_tensors(self, comparator: Comparator, *, general: bool) -> Tensors:
        """The engine's values at the cuts and outputs, from its general kernels if asked for.

        Raises UnsupportedError if a model that has cuts cannot show them.
        """

    def _require_derived_tolerance(self, comparator: Comparator) -> None:
        if comparator.tolerance(self.recipe.precision).noise is None:
            raise UnsupportedError("the tolerance is a fixed one, which is meant for the outputs")

    def ready_for_both(self) -> bool:
        """Prepare for ``inner_tensors`` to be called beside ``engine``. False if it cannot be."""
        return False

    def latency(self, comparator: Comparator) -> Latency | None:
        """How long the engine takes for the comparator's inputs, if it can be timed."""
        with stage("engine"):
            return self.engine.latency(comparator.inputs)

    def alternatives(self) -> list[Alternative]:
        """The engine's other forms."""
        with stage("engine"):
            general = self.engine.general()
        note = "this is from the general kernels, not the specialised ones"
        return [Alternative("general kernels", general, note)] if general else []

    def second_engine(self, check: Check, feeds: Tensors) -> Engine | None:
        """The engine for the check ``reload``, ``rebuild`` or ``static``, where that applies."""
        return None

    def close(self) -> None:
        """Free the engine."""
        if isinstance(self._built, Engine):
            self._built.close()


class OnnxBuild(Build):
    """An engine that parity builds from an ONNX graph. The recipe has that graph's names."""

    target: Target

    def __init__(
        self, source: Interpreter, path: Path, target: Target, recipe: Recipe, folder: Path
    ) -> None:
        super().__init__(target, recipe, folder)
        self._source = source
        self._path = path
        self.exposed: Exposed | None = None
        own = source.network.precision
        self.as_it_is = own != "fp32"
        """Whether the graph is typed or quantised already."""
        if self.as_it_is and (recipe.precision != own or recipe.calibrator):
            raise UnsupportedError(f"the model is in {own} already, so it is checked as it is")
        if not (self.as_it_is or PRECISIONS[recipe.precision].convertible):
            raise UnsupportedError(
                f"only a model that is in {recipe.precision} already is checked at it"
            )
        given = {source.network.types[name] for name in source.network.inputs}
        integers = recipe.precision == "int8" and given == {onnx.TensorProto.INT8}
        self._quantised = recipe.precision in QUANTISED and (self.as_it_is or not integers)
        if self.quantised and not self.as_it_is and not quantise.products(source.network):
            raise UnsupportedError("the graph has no convolution or matrix product to quantise")
        if recipe.calibrator and not self.quantised:
            raise UnsupportedError("the graph has nothing to calibrate")
        if recipe.calibrator and recipe.method == "percentile":
            raise UnsupportedError("TensorRT's calibrator is used with max or entropy only")

    @property
    def source(self) -> Interpreter:
        return self._source

    @property
    def quantised(self) -> bool:
        return self._quantised

    @cached_property
    def _samples(self) -> Sequence[Tensors]:
        return self.recipe.samples()

    @cached_property
    def ranges(self) -> Mapping[str, float]:
        """The calibrated range of each activation that is quantised by Q/DQ nodes."""
        return calibrate(
            self.source,
            quantise.activations(self.source),
            self._samples,
            method=self.recipe.method,
            percentile=self.recipe.percentile,
        )

    @cached_property
    def converted(self) -> Interpreter | None:
        recipe, keep = self.recipe, self.recipe.builder.keep_fp32
        if self.as_it_is:
            return None
        with stage("convert"):
            if self.quantised and not recipe.calibrator:
                network = quantise.quantise(self.source, recipe.precision, self.ranges, keep)
            elif PRECISIONS[recipe.precision].narrow and self.target.needs_types(recipe.precision):
                network = retype(self.source, recipe.precision, keep)
            else:
                return None
            return Interpreter(network, threads=self.source.threads)

    @cached_property
    def request(self) -> Request:
        """What the target is asked to build."""
        path, recipe, network = self._path, self.recipe, self.source.network
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.converted is not None:
            path = self.folder / f"model.{recipe.precision}.onnx"
            self.converted.network.save(path)
        return Request(
            path,
            self.folder,
            recipe.precision,
            recipe.profile,
            constrain=recipe.constrain and not self.as_it_is,
            calibration=self._samples if recipe.calibrator else (),
            entropy=recipe.method == "entropy",
            family=recipe.family,
            builder=recipe.builder,
            shape_values=recipe.shape_values,
            kept=network.layers_of(recipe.builder.keep_fp32),
            typed=self.as_it_is,
            wide=[n for n in network.outputs if network.types.get(n) in _WIDE],
        )

    def _make(self) -> Engine:
        with stage("build"):
            return self.target.build(self.request)

    def run(self, engine: Engine, comparator: Comparator) -> Tensors:
        return comparator.renamed(engine.run(comparator.feeds))

    def ready_for_both(self) -> bool:
        return bool(self.target.sibling and self.cuts and self.request)

    def latency(self, comparator: Comparator) -> Latency | None:
        with stage("engine"):
            return self.engine.latency(comparator.feeds)

    def inner_tensors(self, comparator: Comparator, *, general: bool) -> Tensors:
        if not self.cuts:
            return {}
        if self.recipe.calibrator:
            raise UnsupportedError("TensorRT's calibrator would quantise another engine otherwise")
        self._require_derived_tolerance(comparator)
        if self.exposed is None:
            # A builder may fail on an output in the middle of what it fuses, so fewer are tried.
            choices = (self.cuts, find_cuts(self.source.network, operands_only=True))
            profile = self.recipe.profile
            self.exposed = Exposed(
                self.target.sibling.result() if self.target.sibling else self.target,
                (self.converted or self.source).network,
                self.request,
                (affordable(cuts, self.source, comparator.feeds, profile) for cuts in choices),
            )
        return self.exposed.run(comparator.feeds, general=general)

    def close(self) -> None:
        super().close()
        if self.exposed:
            self.exposed.close()

    def unspecialised(self) -> OnnxBuild:
        """The same with the general kernels, which builds from its recipe then use too."""
        other = copy.copy(self)
        builder = self.recipe.builder.model_copy(update={"specialization": "none"})
        other.recipe = replace(self.recipe, builder=builder)
        other._built = self.engine.general()
        return other

    def second_engine(self, check: Check, feeds: Tensors) -> Engine | None:
        if check == "reload":
            return self.engine.reloaded()
        if check == "rebuild":
            # Where the builder times kernels, one more build says little about the next. Drift is
            # then judged by which kernels were picked.
            timed = self.target.times_kernels
            return None if timed else self._another("again", self.recipe.profile)
        profile = {name: (value.shape,) * 3 for name, value in feeds.items()}
        if profile == self.recipe.profile or self.recipe.calibrator:
            return None  # a calibrator's second engine may quantise other tensors
        return self._another("static", profile)

    def _another(self, name: str, profile: Mapping[str, tuple[Shape, Shape, Shape]]) -> Engine:
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        with stage("build"):
            anew = profile == self.recipe.profile
            builder = self.request.builder if anew else self.request.builder.with_one_profile()
            return self.target.build(
                replace(self.request, folder=folder, profile=profile, anew=anew, builder=builder)
            )

    @cached_property
    def expected(self) -> Interpreter:
        if not self.quantised or self.as_it_is:
            return self.source
        if self.converted is not None:
            return self.converted
        found = self.inspection
        network = simulate_implicit(
            self.source,
            found.scales,
            int8_layers=[layer.name for layer in found.layers if layer.precisions == {"int8"}],
            int8_inputs={layer.name: layer.int8_inputs for layer in found.layers},
            int8_tensors=found.int8_tensors,
        )
        return Interpreter(network, threads=self.source.threads)
