"""Choosing how an item's engines are made, and which chain its draws go down."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from parity.arrays import Tensors, digest
from parity.checking.build import Build, Built, Recipe
from parity.checking.calibration import SEEDED_BATCHES
from parity.checking.case import Check
from parity.checking.chain import Chain
from parity.checking.direct import DirectBuild, DirectChain
from parity.checking.draws import Draw
from parity.checking.items import Item
from parity.checking.links import Links
from parity.checking.models.shipped import shipped_build
from parity.checking.models.subject import ModelSubject
from parity.checking.planner import Planner
from parity.checking.subject import Subject
from parity.environments.pool import Pool
from parity.errors import InputError, unknown
from parity.names import Precision
from parity.numerics.onnx.network import node_name
from parity.numerics.tolerances import Override
from parity.targets.base import Target
from parity.targets.embedded import Conversion, EmbeddedTarget

# Frameworks quantise every tensor, so even a small output needs samples enough to find its range.
_WHOLE_GRAPH_BATCHES = 64


class Route:
    """One item's builds, by the planner's key."""

    def __init__(
        self,
        item: Item,
        planner: Planner,
        target: Target | EmbeddedTarget,
        pool: Pool,
        folder: Path,
        overrides: tuple[Mapping[Precision, Override], ...],
    ) -> None:
        self._item, self._planner, self._target = item, planner, target
        self._pool, self._folder, self._overrides = pool, folder, overrides
        self._typical: dict[str, float] = {}
        self.builds: dict[str, Built] = {}

    def chain(
        self,
        key: str,
        subject: Subject,
        draw: Draw,
        feeds: Tensors,
        checks: Collection[Check],
        *,
        anchored: bool,
        step: Callable[[str], None],
    ) -> Links[Any]:
        """The chain for one draw. Its engine is made when it gets that far."""
        shipped = isinstance(subject, ModelSubject) and (subject.engine or subject.opaque)
        direct = shipped or isinstance(self._target, EmbeddedTarget)
        make: Callable[[Subject, Recipe, Path], Built] = self._direct if direct else self._exported

        def build() -> Any:
            if key not in self.builds:
                folder = self._folder / f"build{len(self.builds)}"
                self.builds[key] = make(subject, self._recipe(subject, draw), folder)
            return self.builds[key]

        rules = self._item.case.compare
        return (DirectChain if direct else Chain)(
            self._pool, subject, build, draw, feeds, self._overrides, rules, checks, anchored, step
        )

    def _recipe(self, subject: Subject, draw: Draw) -> Recipe:
        """Under the case's own names."""
        item, calibration = self._item, self._item.case.calibration
        embedded = isinstance(self._target, EmbeddedTarget)
        seeded = _WHOLE_GRAPH_BATCHES if embedded else SEEDED_BATCHES
        low, usual, high = (graph.tensors for graph in self._planner.profile(draw.binding))
        return Recipe(
            item.precision,
            {
                name: (low[name].shape, usual[name].shape, high[name].shape)
                for name in item.case.inputs
            },
            samples=cache(partial(subject.samples, seeded)),
            method=item.options.method or calibration.method,
            percentile=calibration.percentile,
            calibrator=item.options.calibrator,
            constrain=item.options.constrain,
            family=digest(item.case_id, item.precision, item.variant),
            builder=item.builder,
            typical=self._typical,
        )

    def _exported(self, subject: Subject, recipe: Recipe, folder: Path) -> Build:
        assert not isinstance(self._target, EmbeddedTarget)
        export, graph = subject.export, subject.interpreter
        nodes = [node_name(node) for node in graph.network.nodes]
        listed = recipe.builder.keep_fp32  # a node's own name may hold a comma
        kept = tuple(n for text in listed for n in ([text] if text in nodes else text.split(",")))
        for name in set(kept).difference(nodes):
            raise InputError(f"keep_fp32: {unknown('ONNX node', name, nodes[:2000])}"[:400])
        renamed = replace(
            recipe,
            builder=recipe.builder.model_copy(update={"keep_fp32": kept}),
            profile=export.profile(recipe.profile),
            samples=lambda: [export.feeds(batch) for batch in recipe.samples()],
        )
        return Build(graph, export.path, self._target, renamed, folder)

    def _direct(self, subject: Subject, recipe: Recipe, folder: Path) -> DirectBuild:
        target = self._target
        if not isinstance(target, EmbeddedTarget):
            assert isinstance(subject, ModelSubject)
            return shipped_build(subject, target, recipe, folder)
        dtypes = {name: entry.dtype for name, entry in self._item.case.inputs.items()}
        request = Conversion(
            subject.model,
            folder,
            recipe.precision,
            recipe.profile,
            dtypes,
            recipe.samples,
            recipe.builder,
        )
        return DirectBuild(
            subject, target, recipe, folder, ("convert", lambda: target.convert(request))
        )
