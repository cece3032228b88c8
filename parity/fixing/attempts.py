"""Making changes to a model's graph, and checking the result against the model."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from onnx import NodeProto

from parity.case.item import Item
from parity.checking.blame import against_native
from parity.checking.build import OnnxBuild
from parity.checking.checker import Checker
from parity.checking.execution import Run
from parity.errors import InputError, ParityError
from parity.fixing.conversions import Change, Conversion, conversion_of
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.rewrites import rewritten
from parity.numerics.onnx.widening import wide_nodes, widened
from parity.precisions import PRECISIONS
from parity.reproducing.fault import fault_of
from parity.reproducing.parts import failing_layers
from parity.reproducing.scene import Scene
from parity.results.result import Result


@dataclass(frozen=True)
class Attempt:
    """A changed graph, and what a check made of it."""

    item: Item
    path: Path
    changes: Sequence[Change]
    result: Result

    @property
    def network(self) -> Network:
        """Read anew, so that only one attempt's weights are in memory."""
        return Network.load(self.path)

    @property
    def passed(self) -> bool:
        """Whether an engine passed. Without a GPU, neither builder nor emulation may object."""
        result = self.result
        if result.predictions:
            return result.verdict in ("built", "skipped") and not result.predictions[0].problem
        return result.verdict in ("pass", "built")

    @property
    def miscompiled(self) -> bool:
        """Whether the builder or the engine is at fault, and not the precision."""
        return self.result.failed and self.result.stage in ("build", "engine")

    @property
    def progress(self) -> tuple[int, int]:
        """How far the check came: past the build, through how many inputs and then blocks."""
        result = self.result
        if result.stage == "build":
            return -1, 0
        return len(result.draws), len(result.blocks.judged) if result.blocks else 0

    @property
    def inputs(self) -> int:
        """How many of the inputs the check looked at, from the first on."""
        result = self.result
        crashed = result.verdict == "error" and result.stage == "engine"
        return max([result.examples + crashed, *(own.examples for own in result.predictions)])


def _is_right(run: Run) -> bool:
    """Whether the export computes the native result."""
    exported = run.comparator.emulation(run.model.interpreter, "fp32").outputs
    return against_native(run, exported).agrees


class Attempts:
    """For the model of ``run``, whose candidates are written into ``folder``."""

    def __init__(self, checker: Checker, item: Item, run: Run, folder: Path) -> None:
        self._checker, self._item, self._folder = checker, item, folder
        self._export, self.source = run.model.export, run.model.interpreter
        """The graph whose nodes the changes name. A typed one is in float32 again."""
        own = self.source.network.precision
        if own not in ("fp32", item.precision):
            raise InputError(f"the model is in {own} already, so it can be repaired only at {own}")
        assert isinstance(run.build, OnnxBuild)
        self._given = run.build
        self._wrong_export = own == "fp32" and not run.model.is_onnx and not _is_right(run)
        """If it is right, a changed graph that is off has lost precision, and can be helped."""
        self.kept = [*run.build.recipe.builder.keep_fp32]
        """The nodes that are kept in any case."""
        if PRECISIONS[own].narrow:
            self.kept += wide_nodes(self.source.network)
            self.source = self._graph(widened(self.source.network))
        self.build = self._unbuilt(self.source)
        self.made: list[Attempt] = []

    def _graph(self, network: Network) -> Interpreter:
        return Interpreter(network, threads=self.source.threads)

    def _unbuilt(self, graph: Interpreter) -> OnnxBuild:
        """It converts and compares as a check would, and never makes its engine."""
        recipe = self._given.recipe
        recipe = replace(recipe, builder=recipe.builder.model_copy(update={"keep_fp32": ()}))
        return OnnxBuild(graph, self._export.path, self._given.target, recipe, self._folder)

    @cached_property
    def conversion(self) -> Conversion | None:
        """The source at the item's precision."""
        if self.build.quantised and not self.build.as_it_is:
            self._checker.step("calibrating")
        return conversion_of(self.build)

    def check(self, changes: Sequence[Change]) -> Attempt | None:
        """None if nothing of the precision would be left."""
        if same := [own for own in self.made if own.changes == changes]:
            return same[-1]
        network, case = self._changed(changes), self._item.case
        if self.conversion and network.precision != self._item.precision:
            return None
        network.save(path := self._folder / f"attempt{len(self.made)}.onnx")
        assert case.model is not None
        names = {**self._export.inputs, **self._export.outputs}
        case = case.changed(
            model=case.model.model_copy(update={"onnx": str(path), "rename": names}),
            builder=case.builder.model_copy(update={"keep_fp32": ()}),
            latency=True,
        )
        item = replace(self._item, case=case)
        with self._checker.using(locate=False, blame_export=self._wrong_export):
            self.made.append(Attempt(item, path, changes, self._checker.check(item)))
        return self.made[-1]

    def located(self, failed: Attempt) -> list[NodeProto]:
        """The fewest nodes of its graph that are wrong or refused alone. There may be none."""
        with suppress(ParityError), tempfile.TemporaryDirectory(dir=self._folder) as folder:
            fault = fault_of(failed.item, failed.result)
            scene = Scene(self._checker, failed.item, fault, Path(folder))
            prober, probe = failing_layers(scene, failed.result)
            return [prober.cutter.layers[index] for index in probe.layers]
        return []

    def _changed(self, changes: Sequence[Change]) -> Network:
        conversion, network = self.conversion, self.source.network
        keep = {*self.kept, *(name for c in changes if not c.rewrite for name in c.nodes)}
        if rewrites := {name: c.rewrite for c in changes if c.rewrite for name in c.nodes}:
            network = rewritten(self.source, rewrites)
            parts = tuple(f"{name}/" for name in rewrites.keys() & keep)
            keep |= {node.name for node in network.nodes if node.name.startswith(parts)}
            conversion = conversion_of(self._unbuilt(self._graph(network)))
        return conversion.network(keep) if conversion else network.pruned()
