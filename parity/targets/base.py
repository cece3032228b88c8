"""What the checking layer needs from a target."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from parity.arrays import Shape, Tensors
from parity.documents.model import Model
from parity.environments.pool import Environment, Pool
from parity.environments.specs import EnvironmentSpec
from parity.errors import UnsupportedError
from parity.frameworks.native import Native
from parity.precisions import PRECISIONS, Precision
from parity.registry import TARGETS, TargetSpec
from parity.targets.builder import Builder
from parity.targets.coverage import Coverage
from parity.targets.latency import Latency


class Runtime(Model):
    """The runtime and device that a worker reported."""

    package: str
    version: str
    device: str | None
    """None if the runtime can only build here."""
    validated: bool
    """Whether parity's own suite has been run on this release."""
    tensorrt: str | None = None
    """The release of TensorRT inside it, if it is a framework."""

    @property
    def title(self) -> str:
        """Such as ``tensorflow 2.14.1 with TensorRT 8.5.3``."""
        inner = f" with TensorRT {self.tensorrt}" if self.tensorrt else ""
        return f"{self.package} {self.version}{inner}"


@dataclass(frozen=True)
class Request:
    """What to build. Tensors have the names that ``model`` gives them."""

    model: Path | Native
    """An ONNX file, or the framework's own model for a target that the framework converts for."""
    folder: Path
    precision: Precision
    profile: Mapping[str, tuple[Shape, Shape, Shape]]
    """The smallest, usual and largest shape of each input."""
    constrain: bool = True
    calibration: Sequence[Tensors] = ()
    """Batches for the runtime's own calibrator. Empty unless that is to be used."""
    entropy: bool = False
    family: str | None = None
    """Builds of one family have much the same layers, so later ones reuse timings or kernels."""
    builder: Builder = field(default_factory=Builder)
    kept: Mapping[str, list[str]] = field(default_factory=dict)
    """The outputs of each ``keep_fp32`` node, under the name that TensorRT's parser gives it."""
    typed: bool = False
    """Whether the model's own types or quantisers say how it computes."""
    anew: bool = False
    """Whether an engine from an earlier build will not do."""
    wide: Sequence[str] = ()
    """The outputs with 64 bits. TensorRT gives float64 in 32, and before 10 int64 too."""
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """Of the inputs of a framework's own model."""
    shape_values: Mapping[str, list[int]] = field(default_factory=dict)
    """The values of the inputs that are shapes. The engine is for those values alone."""
    plugin_nodes: bool = False
    """Whether the graph has nodes that only a plugin computes."""

    @property
    def profiles(self) -> list[Mapping[str, tuple[Shape, Shape, Shape]]]:
        """All that the engine gets. Inputs that another one leaves out are as in ``profile``."""
        own = self.builder.profile or 0
        stated = self.builder.profiles or ({},)
        return [{**self.profile, **(ends if at != own else {})} for at, ends in enumerate(stated)]

    @property
    def onnx(self) -> Path:
        """The model, for a target that takes ONNX."""
        assert isinstance(self.model, Path)
        return self.model

    @property
    def native(self) -> Native:
        """The model, for a target that a framework converts for."""
        assert isinstance(self.model, Native)
        return self.model


@dataclass(frozen=True)
class Layer:
    """One layer that computes, as the runtime describes it."""

    name: str
    precisions: frozenset[Precision]
    """What it may have run in, as far as the runtime tells. Empty if it tells nothing."""
    product: bool | None
    """Whether it is a convolution or a matrix product. None if it may hide one."""
    int8_inputs: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Inspection:
    """What a runtime tells about an engine."""

    layers: Sequence[Layer]
    int8_tensors: frozenset[str] = frozenset()
    """The tensors that are written as int8."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """The scale of each tensor, if the runtime's calibrator chose them."""
    kernels: str | None = None
    """A hash of the computing layers' kernels and types."""
    coverage: Coverage | None = None


class Engine(ABC):
    """A model that a target has built."""

    @abstractmethod
    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs, by name."""

    def inspect(self) -> Inspection:
        """Describe the layers. By default nothing is known, so the error's size has to tell."""
        return Inspection([Layer("graph", frozenset(), product=None)])

    def latency(self, feeds: Tensors) -> Latency | None:
        """How long these inputs take, if the runtime can be timed with CUDA events."""
        return None

    def reloaded(self) -> Engine | None:
        """The engine as it is read back from its file or cache, if it has one."""
        return None

    def general(self) -> Engine | None:
        """The engine with its kernels for all shapes, if ``run`` uses specialised ones instead.

        An application may meet either kind. This one is freed with the engine.
        """
        return None

    def close(self) -> None:  # noqa: B027
        """Free the engine."""


class Target(ABC):
    """A runtime in its environment.

    A subclass is called with its spec, the pool of workers and the environment that the user
    chose, if any. It starts its worker, and sets ``runtime`` to what that reports.
    """

    runtime: Runtime
    ignores_tf32_flag = False
    """Whether float32 products may run in TF32 although that was turned off."""
    times_kernels = False
    """Whether the builder picks kernels by timing them, so that two builds may differ."""
    predicts = False
    """Whether it only emulates a runtime."""
    sibling: Future[Target] | None = None
    """The same runtime in a second process, for what can be built and run side by side."""
    caveat: str | None = None
    """Why the nodes that a framework keeps outside its engines cannot be trusted here, if so."""

    def __init__(self, spec: TargetSpec, environment: Environment) -> None:
        self.spec = spec
        self.environment = environment
        self.versions = environment.versions

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Raise UnsupportedError if the runtime or its device lacks this."""
        offered = self.spec.precisions or PRECISIONS
        if precision not in offered:
            raise UnsupportedError(
                f"{self.spec.title} has {', '.join(offered)}, but no {precision}"
            )

    def needs_types(self, precision: Precision) -> bool:
        """Whether the precision must be written into the graph, there being no flag for it."""
        return True

    @abstractmethod
    def build(self, request: Request) -> Engine:
        """Parse and build. This needs no device if the runtime's builder needs none."""


def open_target(name: str, pool: Pool, environment: EnvironmentSpec | None = None) -> Target:
    """Start a target, in the environment that the user chose or else in its own."""
    target: Target = pkgutil.resolve_name(TARGETS[name].factory)(TARGETS[name], pool, environment)
    return target
