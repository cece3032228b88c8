"""Expanding a case into items: one for each framework, target, precision and variant."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from parity.arrays import digest
from parity.checking.case import Case, Variant
from parity.checking.settings import Settings, anchored
from parity.names import (
    FED_BY,
    FRAMEWORKS,
    INSIDE,
    OFFERED,
    ONNX_TARGETS,
    FrameworkName,
    Precision,
    TargetName,
    route_name,
)
from parity.targets.builder import Builder
from parity.targets.coverage import Expectation

_BUILT_IN: Mapping[str, Variant] = {
    "": Variant(),
    "calibrator": Variant(calibrator=True),
}

_Name = TypeVar("_Name", bound=str)


@dataclass(frozen=True)
class Item:
    """One case on one route."""

    case_id: str
    case: Case
    framework: FrameworkName
    target: TargetName
    precision: Precision
    variant: str = ""
    options: Variant = _BUILT_IN[""]

    def __post_init__(self) -> None:
        vars(self)["case"] = self.case.within(self.framework)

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
        return self.variant if own else ""

    @property
    def export_name(self) -> str:
        """Equal for the items of a case that share their export."""
        return "-".join(filter(None, (self.framework, self.export_variant)))


def items_of(case: Case, case_id: str, settings: Settings) -> Iterator[Item]:
    """The case's items that the settings select. Those of one framework are adjacent."""
    config, chosen = settings.config, settings.selection
    if case.profiles and settings.profile.name not in case.profiles:
        return
    if case.model is None:
        named = _narrowed(case.frameworks, chosen.frameworks, config.frameworks, FRAMEWORKS)
        frameworks = [name for name in named if name in FRAMEWORKS]
    else:  # a project's choice of frameworks is about graphs
        origin = case.frameworks or [case.model.files(case.folder).framework]
        frameworks = _narrowed(origin, chosen.frameworks, None, ())
    own_targets = ("tensorrt",) if case.model and case.model.engine else case.targets
    targets = _narrowed(own_targets, chosen.targets, config.targets, ONNX_TARGETS)
    precisions = _narrowed(
        case.precisions, chosen.precisions, config.precisions, settings.profile.precisions
    )
    own = {name: anchored(variant, case.folder) for name, variant in case.variants.items()}
    variants = {**_BUILT_IN, **config.variants, **own}
    dialects = {framework: case.within(framework) for framework in frameworks}
    for framework, target, precision, (name, variant) in itertools.product(
        frameworks, targets, precisions, variants.items()
    ):
        asked_for = chosen.targets is not None and chosen.precisions is not None
        asked_for |= case.model is not None and "fp32" not in precisions  # it may be typed already
        if (
            framework in (variant.frameworks or frameworks)
            and target in (variant.targets or targets)
            and precision in (variant.precisions or precisions)
            and (not variant.calibrator or (target, precision) == ("tensorrt", "int8"))
            and not (variant.calibrator and case.model and case.model.engine)
            and FED_BY.get(target, framework) == framework
            and (precision in OFFERED.get(target, precisions) or asked_for)
        ):
            item = Item(case_id, dialects[framework], framework, target, precision, name, variant)
            if _in_shard(item, settings) and (
                item.name in settings.retry or not settings.only_retry
            ):
                yield item


def _in_shard(item: Item, settings: Settings) -> bool:
    """Items that share an export stay together, and no item moves when cases are added."""
    number, total = settings.shard or (1, 1)
    return total == 1 or int(digest(item.case_id, item.framework), 16) % total == number - 1


def _narrowed(
    case: Sequence[_Name] | None,
    chosen: Sequence[_Name] | None,
    project: Sequence[_Name] | None,
    default: Sequence[_Name],
) -> list[_Name]:
    """A case's own list is a limit. Options choose within it, and so does the project."""
    wanted = chosen or project
    return [name for name in dict.fromkeys(case or wanted or default) if name in (wanted or [name])]
