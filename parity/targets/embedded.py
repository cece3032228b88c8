"""Targets that a framework feeds by its own means, with no ONNX file between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parity.arrays import Shape, Tensors
from parity.frameworks.native import Native
from parity.names import Precision
from parity.targets.base import Engine, Runtime
from parity.targets.builder import Builder


@dataclass(frozen=True)
class Conversion:
    """What to convert. Tensors have the model's own names."""

    model: Native
    folder: Path
    precision: Precision
    profile: Mapping[str, tuple[Shape, Shape, Shape]]
    dtypes: Mapping[str, str]
    samples: Callable[[], Sequence[Tensors]]
    """Gives the calibration batches."""
    builder: Builder


class EmbeddedTarget(ABC):
    """A runtime that takes a framework's model."""

    runtime: Runtime
    versions: Mapping[str, str]
    ignores_tf32_flag = False
    times_kernels = False
    caveat: str | None = None
    """Why the nodes that stay outside engines cannot be trusted here, if so."""

    @abstractmethod
    def check(self, precision: Precision, *, calibrator: bool) -> None:
        """Raise UnsupportedError if the runtime or its device lacks this."""

    @abstractmethod
    def convert(self, request: Conversion) -> Engine:
        """Convert the model, in the framework's worker."""
