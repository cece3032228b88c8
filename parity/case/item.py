"""An item: one case on one framework, target and precision. Each is one pytest test."""

from __future__ import annotations

from dataclasses import dataclass

from parity.case.schema import Case, Variant
from parity.frameworks.lowering import DEFAULT_OPSET, EXPORTER_OPSETS
from parity.names import route_name
from parity.precisions import Precision
from parity.registry import INSIDE, ORIGINS
from parity.targets.builder import Builder
from parity.targets.coverage import Expectation

_PLAIN = Variant()


@dataclass(frozen=True)
class Item:
    """One case on one route."""

    case_id: str
    case: Case
    framework: str
    target: str
    precision: Precision
    variant: str = ""
    options: Variant = _PLAIN

    def __post_init__(self) -> None:
        vars(self)["case"] = self.case.within(self.framework)

    @property
    def exporter(self) -> str | None:
        """The exporter that is asked for, if the framework has it."""
        asked = self.options.exporter or self.case.exporter
        return asked if asked in ORIGINS[self.framework].exporters else None

    @property
    def default_opset(self) -> int:
        """What its exporter writes unless another is asked for."""
        exporter = self.exporter or next(iter(ORIGINS[self.framework].exporters), "")
        return EXPORTER_OPSETS.get(exporter, DEFAULT_OPSET)

    @property
    def route(self) -> str:
        """Such as ``paddle-tensorrt-fp16``."""
        return route_name(self.framework, self.target, self.precision, self.variant)

    @property
    def name(self) -> str:
        """The case and the route, which identify the item in every run."""
        return f"{self.case_id}::{self.route}"

    @property
    def role(self) -> str:
        """The role whose environment gives the native result."""
        return self.target if self.target in INSIDE else self.framework

    @property
    def expectation(self) -> Expectation:
        """What the framework's engines have to hold."""
        return self.options.coverage or self.case.coverage.get(self.target, Expectation())

    @property
    def opset(self) -> int | str | None:
        """The opset to export at, if one is asked for, or the variable that holds it."""
        return self.options.opset or self.case.opset

    @property
    def builder(self) -> Builder:
        """The case's builder settings, under the variant's."""
        return self.case.builder.anchored(self.case.folder).under(self.options.builder)

    @property
    def export_variant(self) -> str:
        """The variant's name if it changes what the framework exports, and otherwise empty."""
        own = self.options.opset is not None or self.role in self.options.environments
        return self.variant if own or self.options.exporter else ""

    @property
    def export_name(self) -> str:
        """Equal for the items of a case that share their export."""
        return "-".join(filter(None, (self.framework, self.export_variant)))
