"""Converting an exported graph to a precision, and building an engine from it."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import onnx

from parity.arrays import Shape, Tensors
from parity.checking.outcome import StageError, stage
from parity.errors import UnsupportedError
from parity.names import QUANTISED, Method, Precision
from parity.numerics.onnx import quantise
from parity.numerics.onnx.calibration import calibrate
from parity.numerics.onnx.implicit import simulate_implicit
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.typed import retype
from parity.targets.base import Engine, Inspection, Request, Target, with_general_kernels
from parity.targets.builder import Builder
from parity.targets.coverage import Coverage
from parity.targets.embedded import EmbeddedTarget


@dataclass(frozen=True)
class Recipe:
    """How to get from a float32 graph to an engine."""

    precision: Precision
    profile: Mapping[str, tuple[Shape, Shape, Shape]]
    samples: Callable[[], Sequence[Tensors]] = list
    """Gives the calibration batches, under the ONNX graph's names."""
    method: Method = "max"
    percentile: float = 99.99
    calibrator: bool = False
    constrain: bool = True
    family: str | None = None
    builder: Builder = field(default_factory=Builder)
    typical: dict[str, float] = field(default_factory=dict)
    """Each output's root-mean-square value on the first input that is judged."""


class Built(ABC):
    """One engine, which is made when it is first needed."""

    def __init__(self, target: Target | EmbeddedTarget, recipe: Recipe, folder: Path) -> None:
        self.target = target
        self.recipe = recipe
        self.folder = folder
        self._built: Engine | StageError | None = None

    @abstractmethod
    def _make(self) -> Engine:
        """Raises StageError."""

    @property
    @abstractmethod
    def arithmetic(self) -> frozenset[str]:
        """The kinds of ONNX op by which the model computes."""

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
        if not isinstance(self.target, EmbeddedTarget) or self._built is None:
            return None
        try:
            return self.inspection.coverage
        except StageError:
            return None

    def static_engine(self, feeds: Tensors) -> Engine | None:
        """A second engine for these shapes alone, where that can be had and tells something."""
        return None

    def rebuilt_engine(self) -> Engine | None:
        """A second engine from the same request, where that can be had and tells something."""
        return None

    def close(self) -> None:
        """Free the engine."""
        if self._built is not None and not isinstance(self._built, StageError):
            self._built.close()


class Build(Built):
    """One engine and the converted graph that it came from. Each is made when first needed."""

    target: Target

    def __init__(
        self, source: Interpreter, path: Path, target: Target, recipe: Recipe, folder: Path
    ) -> None:
        super().__init__(target, recipe, folder)
        self.source = source
        self._path = path
        own = source.network.precision
        self.as_it_is = own != "fp32"
        """Whether the graph is typed or quantised already."""
        if self.as_it_is and (recipe.precision != own or recipe.calibrator):
            raise UnsupportedError(f"the model is in {own} already, so it is checked as it is")
        given = {source.network.types[name] for name in source.network.inputs}
        integers = recipe.precision == "int8" and given == {onnx.TensorProto.INT8}
        self.quantised = recipe.precision in QUANTISED and (self.as_it_is or not integers)
        if self.quantised and not self.as_it_is and not quantise.products(source.network):
            raise UnsupportedError("the graph has no convolution or matrix product to quantise")
        if recipe.calibrator and not self.quantised:
            raise UnsupportedError("the graph has nothing to calibrate")
        if recipe.calibrator and recipe.method == "percentile":
            raise UnsupportedError("TensorRT's calibrator is used with max or entropy only")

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
        """The graph that the builder is given, unless that is the export itself."""
        recipe, keep = self.recipe, self.recipe.builder.keep_fp32
        if self.as_it_is:
            return None
        with stage("convert"):
            if self.quantised and not recipe.calibrator:
                network = quantise.quantise(self.source, recipe.precision, self.ranges, keep)
            elif recipe.precision in ("fp16", "bf16") and self.target.needs_types(recipe.precision):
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
            kept=network.tensors_of(recipe.builder.keep_fp32),
            wide=[n for n in network.outputs if network.types.get(n) == onnx.TensorProto.INT64],
        )

    def _make(self) -> Engine:
        with stage("build"):
            return self.target.build(self.request)

    @property
    def arithmetic(self) -> frozenset[str]:
        return self.source.network.arithmetic

    def unspecialised(self) -> Build:
        """The same with the general kernels, which builds from its recipe then use too."""
        other = copy.copy(self)
        builder = self.recipe.builder.model_copy(update={"specialization": "none"})
        other.recipe = replace(self.recipe, builder=builder)
        other._built = with_general_kernels(self.engine)
        return other

    def static_engine(self, feeds: Tensors) -> Engine | None:
        """None if the first is static already."""
        profile = {name: (value.shape,) * 3 for name, value in feeds.items()}
        if profile == self.recipe.profile or self.recipe.calibrator:
            return None  # a calibrator's second engine may quantise other tensors
        return self._another("static", profile)

    def rebuilt_engine(self) -> Engine | None:
        """None where the builder times kernels.

        One more build would say little there about the next, so drift is judged by which kernels
        were picked.
        """
        return None if self.target.times_kernels else self._another("again", self.recipe.profile)

    def _another(self, name: str, profile: Mapping[str, tuple[Shape, Shape, Shape]]) -> Engine:
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        with stage("build"):
            anew = profile == self.recipe.profile
            return self.target.build(
                replace(self.request, folder=folder, profile=profile, anew=anew)
            )

    @cached_property
    def expected(self) -> Interpreter:
        """The graph that the engine should compute, up to rounding."""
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
