"""What is recorded about where a fault lies."""

from __future__ import annotations

from typing import Literal

from parity.documents.model import Model


class Layer(Model):
    """An ONNX node that works on the inputs' values."""

    name: str
    op: str
    position: int
    """Its place among such nodes, from 1."""

    def __str__(self) -> str:
        return f"{self.name!r} ({self.op})"


class Subgraph(Model):
    """The smallest part of the graph that was seen to fail in an engine of its own."""

    size: int
    """How many layers it has."""
    layers: tuple[Layer, ...]
    """The last few of them."""
    static: bool
    """Whether it was built for its inputs' shapes alone, and not with the model's profile."""
    departure: str
    vanishes_when_exposed: bool | None = None
    """Whether it passes once its inner tensors are outputs. None if that was not tried."""


class Overflow(Model):
    """A tensor that is too large for the format, at the first layer that reads or writes it."""

    layer: Layer
    tensor: str
    magnitude: float
    largest: float


class LayerError(Model):
    """The relative L2 error of one layer's output."""

    layer: Layer
    error: float | None
    """None if it has NaN or infinity where it should have numbers."""
    rounding: float | None = None
    """The part that rounding explains, beside an error that was measured in an engine."""
    overflows: bool = False


class Chart(Model):
    """The error after each layer, or after a sample of the layers."""

    source: Literal["engine", "emulation"]
    against: str
    """What the error is a distance from."""
    points: tuple[LayerError, ...]


class Mend(Model):
    """Layers to keep in float32."""

    keep_fp32: tuple[str, ...]
    """With those that were kept already."""
    confirmed: bool
    """Whether an engine that was built so passed the unchanged tolerance on the failing inputs."""


class Location(Model):
    """Where a mismatch comes from."""

    summary: str = "The mismatch was not located."
    depth: int = 0
    """How many layers the graph has."""
    builds: int = 0
    """How many engines the search built."""
    layer: Layer | None = None
    """The first layer that departs."""
    subgraph: Subgraph | None = None
    overflows: tuple[Overflow, ...] = ()
    noisiest: tuple[LayerError, ...] = ()
    """The layers that add the most error to exact operands, with that error, in emulation."""
    mend: Mend | None = None
    chart: Chart | None = None
    notes: tuple[str, ...] = ()
    incomplete: tuple[str, ...] = ()
    """What kept the search from doing all that it meant to."""
