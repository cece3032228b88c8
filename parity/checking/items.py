"""Expanding a case into items: one for each framework, target, precision and variant."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from parity.arrays import digest
from parity.case.item import Item
from parity.case.schema import Case, Variant
from parity.case.settings import Settings, anchored
from parity.registry import FRAMEWORKS, ORIGINS, TARGETS, defaults
from parity.targets.builder import Builder

__all__ = ["Item", "items_of"]

_BUILT_IN: Mapping[str, Variant] = {
    "": Variant(),
    "calibrator": Variant(calibrator=True),
}

_Name = TypeVar("_Name", bound=str)


def items_of(case: Case, case_id: str, settings: Settings) -> Iterator[Item]:
    """The case's items that the settings select. Those of one framework are adjacent."""
    config, chosen = settings.config, settings.selection
    if case.profiles and settings.profile.name not in case.profiles:
        return
    if case.model is None:
        named = _narrowed(
            case.frameworks, chosen.frameworks, config.frameworks, defaults(FRAMEWORKS)
        )
        frameworks = [name for name in named if name in FRAMEWORKS]
    else:  # a project's choice of frameworks is about graphs
        origin = case.frameworks or [case.model.files(case.folder).framework]
        frameworks = _narrowed(origin, chosen.frameworks, None, ())
    own_targets = ("tensorrt",) if case.model and case.model.engine else case.targets
    targets = _narrowed(own_targets, chosen.targets, config.targets, defaults(TARGETS))
    precisions = _narrowed(
        case.precisions, chosen.precisions, config.precisions, settings.profile.precisions
    )
    own = {name: anchored(variant, case.folder) for name, variant in case.variants.items()}
    variants = {**_BUILT_IN, **config.variants, **own}
    dialects = {framework: case.within(framework) for framework in frameworks}
    routes = [*itertools.product(targets, precisions)]
    # If a case names ONNX Runtime, that compares a model's export as it is, at any precision.
    narrow = case.model and case.precisions and "fp32" not in case.precisions
    if narrow and case.targets and "onnxruntime" in targets and not chosen.precisions:
        routes.insert(0, ("onnxruntime", "fp32"))
    for framework, (target, precision), (name, variant) in itertools.product(
        frameworks, routes, variants.items()
    ):
        asked_for = chosen.targets is not None and chosen.precisions is not None
        asked_for |= case.model is not None and "fp32" not in precisions  # it may be typed already
        if (
            framework in (variant.frameworks or frameworks)
            and target in (variant.targets or targets)
            and precision in (variant.precisions or [precision])
            and (not variant.calibrator or (target, precision) == ("tensorrt", "int8"))
            and not (variant.calibrator and case.model and case.model.engine)
            and variant.exporter in (None, *ORIGINS[framework].exporters)
            and TARGETS[target].framework in (None, framework)
            and (precision in (TARGETS[target].precisions or precisions) or asked_for)
        ):
            first = Item(case_id, dialects[framework], framework, target, precision, name, variant)
            for item in (first, *_further_profiles(first)):
                if _in_shard(item, settings) and (
                    item.name in settings.retry or not settings.only_retry
                ):
                    yield item


def _further_profiles(item: Item) -> Iterator[Item]:
    """Each profile of an engine has kernels of its own."""
    if item.target != "tensorrt" or item.builder.profile is not None:
        return
    for index in range(1, len(item.builder.profiles)):
        builder = item.options.builder.under(Builder(profile=index))
        options = item.options.model_copy(update={"builder": builder})
        name = "-".join(filter(None, (item.variant, f"profile{index}")))
        yield replace(item, variant=name, options=options)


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
