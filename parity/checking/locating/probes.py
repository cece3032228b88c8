"""Building an engine from a part of the graph, and judging it by a tolerance of its own.

A fixed rtol or atol is meant for the outputs, so a probe ignores it. A quantised probe keeps the
whole model's ranges.
"""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from parity.arrays import Tensors
from parity.checking.build import OnnxBuild, Recipe
from parity.checking.comparator import Comparator
from parity.checking.locating.judging import mismatches
from parity.errors import ParityError
from parity.numerics.onnx import quantise
from parity.numerics.onnx.cutting import Cutter, Part
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import node_name
from parity.numerics.tolerances import tolerance
from parity.precisions import QUANTISED
from parity.results.location import Layer
from parity.results.outcome import stage

_CAUSE_LENGTH = 300
_FINAL_BUILDS = 2
"""Kept back from the search, to expose tensors and to chart the error."""


def most_builds(depth: int) -> int:
    """The cap on one search's builds."""
    return 3 * math.ceil(math.log2(max(depth, 2))) + 6


def cause(error: Exception) -> str:
    """An error as one short line."""
    text = str(error) if isinstance(error, ParityError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:_CAUSE_LENGTH]


@dataclass(frozen=True)
class Probe:
    """What came of building some layers alone."""

    layers: tuple[int, ...]
    static: bool
    mismatches: dict[str, str]
    """How each output that differs does so."""


class Prober:
    """Makes probes as the failing engine was made, counts them, and notes what goes wrong."""

    def __init__(
        self, build: OnnxBuild, comparator: Comparator, progress: Callable[[str], None]
    ) -> None:
        self.build, self.progress = build, progress
        self.cutter = Cutter(build.source, comparator.feeds)
        self.depth = len(self.cutter.layers)
        self.builds = 0
        self.incomplete: list[str] = []
        self._comparator = comparator
        self._probes: dict[tuple[object, ...], Probe | None] = {}

    def layer(self, index: int) -> Layer:
        """A layer, for the record."""
        node = self.cutter.layers[index]
        return Layer(name=node_name(node), op=node.op_type, position=index + 1)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Announce a step. If it fails, note why and carry on after it."""
        self.progress(what)
        try:
            yield
        except Exception as error:  # the verdict stands, and must not be lost to its explanation
            self.incomplete.append(f"{what}: {cause(error)}")

    def probe(
        self, layers: Sequence[int], *, static: bool, expose: Collection[str] = ()
    ) -> Probe | None:
        """Build and judge these layers. None if that cannot be done."""
        key = (tuple(layers), static, tuple(expose))
        if key in self._probes:
            return self._probes[key]
        if self.builds >= most_builds(self.depth) - (0 if expose else _FINAL_BUILDS):
            self.incomplete.append(f"the cap of {most_builds(self.depth)} builds was reached")
            return None
        first, last = layers[0] + 1, layers[-1] + 1
        span = f"layer {last}" if first == last else f"layers {first} to {last}"
        self._probes[key] = None
        with self.attempt(f"probing {span} of {self.depth} (build {self.builds + 1})"):
            part = self.cutter.cut(layers, static=static, expose=expose)
            self._probes[key] = Probe(tuple(layers), static, self.failures(part, static=static))
        return self._probes[key]

    def failures(self, part: Part, *, static: bool) -> dict[str, str]:
        """How each output of a part that differs in an engine does so."""
        got, expected, recipe = self.run(part, static=static)
        row = self._comparator.tolerance(recipe.precision)
        if row.noise is None:  # fixed limits that suit the outputs say nothing of inner tensors
            row = tolerance(recipe.precision)
        rules = {
            self._comparator.names[name]: rule.model_copy(update={"top_1": ()})
            for name, rule in self._comparator.rules.items()
            if name in self._comparator.names
        }
        return mismatches(got, expected, part.feeds, recipe.precision, row, rules, static)

    def run(self, part: Part, *, static: bool) -> tuple[Tensors, Interpreter, Recipe]:
        """A part's result in an engine, the graph that it should equal, and how it was built."""
        with self.built(part.graph, self.recipe_for(part, static=static)) as build:
            with stage("engine"):
                got = build.engine.run(part.feeds)
            return got, build.expected, build.recipe

    def recipe_for(self, part: Part, *, static: bool) -> Recipe:
        """How to build a part as it is built in the whole engine."""
        whole, network = self.build.recipe, part.graph.network
        names = {node_name(node) for node in network.nodes}
        keep = tuple(name for name in whole.builder.keep_fp32 if name in names)
        recipe = replace(
            whole,
            profile={
                name: (value.shape,) * 3 if static else whole.profile[name]
                for name, value in part.feeds.items()
            },
            samples=lambda: [self._at_cut(part, batch, static) for batch in whole.samples()],
            builder=whole.builder.model_copy(update={"keep_fp32": keep}),
        )
        if self.build.quantised:
            as_float = all(node_name(node) in keep for node in quantise.products(network))
        else:
            as_float = any(value.dtype != np.int8 for value in part.feeds.values())
        if self.build.as_it_is:
            recipe = replace(recipe, precision=network.precision)
        elif whole.precision in QUANTISED and as_float:  # as these layers are in the whole engine
            recipe = replace(recipe, precision="fp32", calibrator=False)
        return recipe

    def _at_cut(self, part: Part, batch: Tensors, static: bool) -> Tensors:
        """A calibration batch as the part gets it, cut or repeated to fit if it is static."""
        inner = [name for name in part.feeds if name not in batch]
        found = {**(self.build.source.run(batch, watch=inner) if inner else {}), **batch}
        return {
            name: np.resize(found[name], value.shape) if static else found[name]
            for name, value in part.feeds.items()
        }

    @contextmanager
    def built(self, graph: Interpreter, recipe: Recipe) -> Iterator[OnnxBuild]:
        """A build with the failing one's target and ranges, of which nothing is left afterwards."""
        self.builds += 1
        folder = self.build.folder / f"probe{self.builds}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            graph.network.save(path := folder / "probe.onnx")
            with closing(OnnxBuild(graph, path, self.build.target, recipe, folder)) as build:
                if build.quantised and not (recipe.calibrator or build.as_it_is):
                    build.ranges = self.build.ranges
                yield build
        finally:
            shutil.rmtree(folder, ignore_errors=True)
