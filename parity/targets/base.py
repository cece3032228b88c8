"""What the checking layer needs from a target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from parity.arrays import Shape, Tensors
from parity.documents.model import Model
from parity.names import Precision
from parity.targets.builder import Builder
from parity.targets.coverage import Coverage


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
    """What to build."""

    onnx: Path
    folder: Path
    precision: Precision
    profile: Mapping[str, tuple[Shape, Shape, Shape]]
    """The smallest, usual and largest shape of each input."""
    constrain: bool = True
    calibration: Sequence[Tensors] = ()
    """Batches for the runtime's own calibrator. Empty unless that is to be used."""
    entropy: bool = False
    family: str | None = None
    """Builds of one family have much the same layers, so the later ones can reuse timings."""
    builder: Builder = field(default_factory=Builder)
    kept: Sequence[str] = ()
    """The tensors that the builder's ``keep_fp32`` nodes compute."""
    anew: bool = False
    """Whether an engine from an earlier build will not do."""
    wide: Sequence[str] = ()
    """The int64 outputs, which TensorRT before 10 gives as int32."""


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


class Engine(Protocol):
    """A model that a target has built."""

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs, by name."""

    def inspect(self) -> Inspection:
        """Describe the layers."""

    def reloaded(self) -> Engine | None:
        """The engine as read back from its file, or None if it has no file."""

    def close(self) -> None:
        """Free the engine."""


@runtime_checkable
class Specialising(Protocol):
    """An engine that may answer a shape with general kernels, until it has compiled its own."""

    def general(self) -> Engine | None:
        """The engine with the general kernels alone. None if ``run`` covers all that it uses."""


def with_general_kernels(engine: Engine) -> Engine | None:
    """What an application may run instead, if anything. It is freed with ``engine``."""
    return engine.general() if isinstance(engine, Specialising) else None


class Target(Protocol):
    """A runtime in its environment."""

    runtime: Runtime
    versions: Mapping[str, str]
    ignores_tf32_flag: bool
    """Whether float32 products may run in TF32 although that was turned off."""
    times_kernels: bool
    """Whether the builder picks kernels by timing them, so that two builds may differ."""

    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Raise UnsupportedError if the runtime or its device lacks this."""

    def needs_types(self, precision: Precision) -> bool:
        """Whether the precision must be written into the graph, there being no flag for it."""

    def build(self, request: Request) -> Engine:
        """Parse and build. This needs no device if the runtime's builder needs none."""
