"""Choosing an item's steps, and how its engines are made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from parity.arrays import digest
from parity.case.calibration import SEEDED_BATCHES
from parity.case.item import Item
from parity.case.settings import Settings
from parity.checking.build import Build, OnnxBuild, Recipe
from parity.checking.comparator import Comparator
from parity.checking.execution import (
    BUILD_ONLY,
    FROM_EXPORT,
    PREDICTION,
    WITHOUT_EXPORT,
    Pipeline,
    Run,
    Step,
)
from parity.checking.external import ExternalBuild
from parity.environments.pool import Pool
from parity.errors import UnsupportedError
from parity.models.base import SourceModel
from parity.models.completion import ONLY_INPUT
from parity.models.shipped import Renamed
from parity.models.user_model import UserModel
from parity.names import choose
from parity.numerics.onnx.origins import kept_nodes
from parity.numerics.onnx.roles import shape_values
from parity.precisions import PRECISIONS
from parity.results.outcome import StageError
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner
from parity.targets.base import Engine, Request, Target

# Frameworks quantise every tensor, so even a small output needs samples enough to find its range.
_WHOLE_GRAPH_BATCHES = 64

_Maker = Callable[[Recipe, Path], Build]


class Route:
    """One item's way to its target. Draws with the same key in the planner share a build."""

    def __init__(
        self, item: Item, settings: Settings, target: Target, pool: Pool, folder: Path
    ) -> None:
        self._item, self._target, self._pool, self._folder = item, target, pool, folder
        self._typical: dict[str, float] = {}
        self._blame_export = settings.blame_export
        self.planner = Planner(item, settings)
        self.overrides = (settings.config.tolerances, item.case.tolerances)
        places = zip((settings.config.file, item.case_id), self.overrides, strict=True)
        self.overridden_in = [place for place, rows in places if item.precision in rows]
        self.builds: dict[str, Build] = {}

    def key(self, model: SourceModel, draw: Draw) -> str:
        """Equal for draws that share a build."""
        planned, values = self.planner.key(draw.binding), self._shape_values(model, draw)
        return digest(planned, values) if values else planned

    def _shape_values(self, model: SourceModel, draw: Draw) -> dict[str, list[int]]:
        case = self._item.case
        small = (e.dtype in ("int32", "int64") and len(e.shape) < 2 for e in case.inputs.values())
        if case.model and any(small) and self._target.spec.name == "tensorrt":
            with suppress(StageError, UnsupportedError):  # the run tells of it
                feeds = model.export.feeds(model.feeds(draw))
                return shape_values(model.interpreter.network, feeds)
        return {}

    def run(self, model: SourceModel, draw: Draw) -> Run:
        """The run for one draw, before it is executed."""
        key = self.key(model, draw)
        make, steps, exported = self._choose(model)

        def build() -> Build:
            if key not in self.builds:
                folder = self._folder / f"build{len(self.builds)}"
                self.builds[key] = make(self._recipe(model, draw), folder)
            return self.builds[key]

        device = self._target.runtime.device
        pipeline = Pipeline(model, steps if device else BUILD_ONLY, build, exported, self._pool)
        inputs, rules = model.feeds(draw), self._item.case.compare
        return Run(pipeline, draw, Comparator(inputs, {}, self.overrides, rules, self._typical))

    def _choose(self, model: SourceModel) -> tuple[_Maker, Sequence[Step], bool]:
        """What makes the build, the steps, and whether an exporter had a part in the engine."""
        if self._target.spec.framework:
            return partial(self._in_framework, model), WITHOUT_EXPORT, False
        if isinstance(model, UserModel) and model.engine:
            return partial(self._users_engine, model), WITHOUT_EXPORT, model.has_shipped_export
        if isinstance(model, UserModel) and model.with_plugins:
            return partial(self._with_plugins, model), WITHOUT_EXPORT, False
        steps = PREDICTION if self._target.predicts else FROM_EXPORT
        return partial(self._from_export, model), steps, self._blame_export and not model.is_onnx

    def _recipe(self, model: SourceModel, draw: Draw) -> Recipe:
        """Under the case's own names."""
        item, calibration = self._item, self._item.case.calibration
        seeded = _WHOLE_GRAPH_BATCHES if self._target.spec.framework else SEEDED_BATCHES
        low, usual, high = (graph.tensors for graph in self.planner.profile(draw.binding))
        return Recipe(
            item.precision,
            {
                name: (low[name].shape, usual[name].shape, high[name].shape)
                for name in item.case.inputs
            },
            samples=cache(partial(model.samples, seeded)),
            method=item.options.method or calibration.method,
            percentile=calibration.percentile,
            calibrator=item.options.calibrator,
            constrain=item.options.constrain,
            family=digest(item.case_id, item.precision, item.variant),
            builder=item.builder,
            shape_values=self._shape_values(model, draw),
        )

    def _from_export(self, model: SourceModel, recipe: Recipe, folder: Path) -> Build:
        export, graph = model.export, model.interpreter
        kept = kept_nodes(graph.network, recipe.builder.keep_fp32)
        only = next(iter(export.inputs), ONLY_INPUT)
        profiles = tuple(
            export.profile({choose("input", n or only, export.inputs): e for n, e in ends.items()})
            for ends in recipe.builder.profiles
        )
        renamed = replace(
            recipe,
            builder=recipe.builder.model_copy(update={"keep_fp32": kept, "profiles": profiles}),
            profile=export.profile(recipe.profile),
            samples=lambda: [export.feeds(batch) for batch in recipe.samples()],
        )
        return OnnxBuild(graph, export.path, self._target, renamed, folder)

    def _in_framework(self, model: SourceModel, recipe: Recipe, folder: Path) -> Build:
        target, native = self._target, model.in_framework
        dtypes = {name: entry.dtype for name, entry in self._item.case.inputs.items()}
        floats = any("float" in dtype for dtype in dtypes.values())
        request = Request(
            native, folder, recipe.precision, recipe.profile, builder=recipe.builder, dtypes=dtypes
        )

        def convert() -> Engine:
            calibrated = floats and PRECISIONS[recipe.precision].codes
            return target.build(
                replace(request, calibration=recipe.samples() if calibrated else ())
            )

        return ExternalBuild(model, target, recipe, folder, "convert", convert)

    def _users_engine(self, model: UserModel, recipe: Recipe, folder: Path) -> Build:
        assert model.engine is not None
        load = partial(model.engine.open, model.loaded, folder, recipe.builder)
        return ExternalBuild(model, self._target, recipe, folder, "engine", load)

    def _with_plugins(self, model: UserModel, recipe: Recipe, folder: Path) -> Build:
        """The user's export cannot be emulated or rewritten, so it is built as it is."""
        target, export, precision = self._target, model.with_plugins, recipe.precision
        assert export is not None
        if not target.spec.tensorrt:
            raise UnsupportedError(f"{export.path.name} has nodes that need TensorRT's plugins")
        if PRECISIONS[precision].onnx_type and target.needs_types(precision):
            raise UnsupportedError(f"a graph with plugins cannot be rewritten in {precision}")
        profile = export.profile(recipe.profile)
        wide = [export.outputs[name] for name in model.loaded.wide_outputs]
        request = Request(
            export.path,
            folder,
            precision,
            profile,
            builder=recipe.builder,
            wide=wide,
            plugin_nodes=True,
        )
        return ExternalBuild(
            model, target, recipe, folder, "build", lambda: Renamed(target.build(request), export)
        )
