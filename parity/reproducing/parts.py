"""The smallest part of a saved model that fails alone, as a model of its own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path

from parity.arrays import Tensors, widen
from parity.case.item import Item
from parity.case.schema import Case
from parity.checking.build import OnnxBuild, Recipe
from parity.checking.checker import Checker
from parity.checking.locating.faults import smallest_failing
from parity.checking.locating.probes import Probe, Prober
from parity.checking.locating.suspects import suspects
from parity.graph.files import save_tensors
from parity.models.shapes import Shapes
from parity.numerics.onnx.cutting import Part
from parity.numerics.onnx.network import Network
from parity.reproducing import disguise
from parity.reproducing.fault import Fault, NoReproducerError
from parity.reproducing.running import plain_words
from parity.reproducing.scene import Scene
from parity.results.outcome import StageError, stage
from parity.results.result import Result

MODEL, INPUTS = "model.onnx", "inputs.npz"
_ALIKE = 0.6


@dataclass(frozen=True)
class Cut:
    """A part whose files are in ``folder``, and how it fails."""

    folder: Path
    item: Item
    result: Result
    contents: str
    """What it does and does not give away."""


def _same_error(fault: Fault, stage: str | None, detail: str) -> bool:
    """A part has other names and numbers in its message, and may be refused for being a part."""
    ours, theirs = (plain_words(text).split() for text in (fault.cause.detail, detail))
    return stage == fault.stage and SequenceMatcher(None, ours, theirs, False).ratio() >= _ALIKE


class _ErrorProber(Prober):
    """For it, a part fails if it raises the error that the whole model did."""

    fault: Fault

    def failures(self, part: Part, *, static: bool) -> dict[str, str]:
        try:
            with self.built(part.graph, self.recipe_for(part, static=static)) as build:
                engine = build.engine
                with stage("engine"):
                    _ = self.fault.stage == "build" or engine.run(part.feeds)
        except StageError as error:
            if not _same_error(self.fault, error.stage, error.cause.detail):
                raise
            return {part.graph.network.outputs[-1]: str(error)}
        return {}


def cut_out(scene: Scene, result: Result, folder: Path) -> Cut:
    """With random weights and inputs, as far as those fail too. Raises NoReproducerError."""
    checker, item, fault = scene.checker, scene.item, scene.fault
    network, feeds, recipe, layers = _smallest(scene, result)
    network, names = disguise.unnamed(network)
    feeds = {names[name]: widen(value) for name, value in feeds.items()}
    profile = {names[name]: shapes for name, shapes in recipe.profile.items()}
    case = _case(item, replace(recipe, profile=profile), folder)
    options = item.options.model_copy(update={"builder": item.options.builder.with_one_profile()})
    own = Item("part", case, "onnx", item.target, recipe.precision, item.variant, options)

    flat = disguise.is_flat(network)
    models = {"own weights" if disguise.has_weights(network) or not flat else "no weights": network}
    if flat and disguise.has_weights(network):
        models = {"random weights": disguise.with_random_weights(network), **models}
    inputs = {"random inputs": disguise.random_inputs(feeds), "own inputs": feeds}
    folder.mkdir()
    for weights, values in product(models, inputs):
        models[weights].save(folder / MODEL)
        save_tensors(folder / INPUTS, inputs[values])
        if _fails_alike(fault, found := _checked(checker, own)):
            contents = f"This is {layers} of a larger model, with {weights} and {values}."
            return Cut(folder, own, found, contents.replace("own", "the model's own"))
    raise NoReproducerError(item, f"the {layers} that failed in the search do not fail as a model")


def failing_layers(scene: Scene, result: Result) -> tuple[Prober, Probe]:
    """The least of the scene's graph that fails alone. Raises NoReproducerError."""
    build, arguments = scene.run.build, (scene.run.comparator, scene.checker.step)
    if not isinstance(build, OnnxBuild):
        raise NoReproducerError(scene.item, "parity did not build the engine, so it cannot cut it")
    prober = Prober(build, *arguments)
    if scene.fault.mismatch is None:
        prober = _ErrorProber(build, *arguments)
        prober.fault = scene.fault
    block = suspects(build.source.network, result.blocks, None)
    probe = smallest_failing(prober, [prober.cutter.positions[n.output[0]] for n in block])
    if probe is None:
        causes = "".join(f"; {cause}" for cause in prober.incomplete[:1])
        raise NoReproducerError(scene.item, f"no part of the graph fails alone{causes}")
    return prober, probe


def _smallest(scene: Scene, result: Result) -> tuple[Network, Tensors, Recipe, str]:
    """The part as the builder got it, its inputs, how it was built, and its size in words."""
    prober, probe = failing_layers(scene, result)
    part = prober.cutter.cut(probe.layers, static=probe.static)
    recipe = prober.recipe_for(part, static=probe.static)
    with prober.built(part.graph, recipe) as unbuilt:
        network = (unbuilt.converted or unbuilt.source).network
        if unbuilt.converted:
            recipe = replace(recipe, precision=network.precision)
    return network, part.feeds, recipe, f"{len(probe.layers):,} of the {prober.depth:,} layers"


def _case(item: Item, recipe: Recipe, folder: Path) -> Case:
    shapes = Shapes()
    for name, ends in recipe.profile.items():
        shapes.add_profile(name, ":".join(",".join(map(str, shape)) for shape in ends))
    stated = {
        "model": {"path": MODEL},
        "inputs": {name: {"shape": shape, "file": INPUTS} for name, shape in shapes.inputs.items()},
        "vary": shapes.vary,
        "builder": item.case.builder.with_one_profile().model_copy(update={"keep_fp32": ()}),
        "checks": (),
    }
    return Case.model_validate({**stated, "folder": folder})


def _checked(checker: Checker, item: Item) -> Result:
    checker.forget()
    with checker.using(locate=False, draw=None, keep=None, watch=None):
        return checker.check(item)


def _fails_alike(fault: Fault, found: Result) -> bool:
    if fault.mismatch:
        return (found.verdict, found.stage) == ("mismatch", "engine")
    failed = found.verdict == "error" and found.cause is not None
    return failed and _same_error(fault, found.stage, found.cause.detail if found.cause else "")
