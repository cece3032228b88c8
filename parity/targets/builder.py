"""The builder settings that a case or a variant may give."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from parity.documents.model import (
    Many,
    Model,
    Natural,
    PathText,
    Positive,
    Text,
    located,
    one_of,
)
from parity.errors import InputError

Strategy = Literal["lazy", "eager", "none"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)

_Shape = tuple[Natural, ...]
_Ends = tuple[_Shape, _Shape, _Shape]

_PRECISION_FLAGS = {"TF32", "FP16", "BF16", "INT8", "FP8", "INT4", "FP4"}


def _flag(text: str) -> str:
    name = text.upper().replace("-", "_")
    if name in _PRECISION_FLAGS:
        raise InputError(f"{name} follows from the precision, so ask for that instead")
    return name


class Builder(Model):
    """How engines are built."""

    workspace: Positive = 4096
    """In MiB. TensorRT's own default is the whole GPU, which other workers share."""
    optimization_level: Annotated[Natural, Field(le=5)] | None = None
    """How long the builder searches for kernels, from 0 to 5."""
    flags: Many[Annotated[Text, AfterValidator(_flag)]] = ()
    """Members of ``tensorrt.BuilderFlag``."""
    plugins: Many[PathText] = ()
    """Shared libraries to load before parsing a model or reading an engine."""
    keep_fp32: Many[Text] = ()
    """ONNX nodes that stay in float32 at every precision."""
    specialization: Annotated[Strategy, one_of("specialization", STRATEGIES)] = "lazy"
    """How TensorRT-RTX treats a new shape. With ``lazy``, both kinds of kernel are judged."""
    profiles: Annotated[tuple[Mapping[str, _Ends], ...], Field(exclude_if=lambda own: not own)] = ()
    """A saved model's optimization profiles: the least, usual and largest shapes, by input."""
    profile: Annotated[Natural | None, Field(exclude_if=lambda own: own is None)] = None
    """Which of those to run, from 0. By default each is an item."""
    host_code: Annotated[bool, Field(exclude_if=lambda allowed: not allowed)] = False
    """Whether a given engine may run the code that it holds, as a version-compatible one has to."""
    min_nodes: Positive = 3
    """The fewest nodes for which a framework makes an engine."""
    exclude: Many[Text] = ()
    """The framework's own ops that it has to keep out of engines."""
    max_batch: Positive | None = None
    """If given, a framework builds for an implicit batch up to this, and not for dynamic shapes."""

    def anchored(self, folder: Path) -> Builder:
        """The same, with the libraries' paths taken from ``folder``."""
        if not self.plugins:
            return self
        paths = tuple(str(located(folder, path).absolute()) for path in self.plugins)
        return self.model_copy(update={"plugins": paths})

    def with_one_profile(self) -> Builder:
        """The same for an engine that has only the shapes at hand."""
        return self.model_copy(update={"profiles": (), "profile": None})

    def under(self, other: Builder) -> Builder:
        """These settings, apart from those that ``other`` states."""
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})
