"""The error after each layer, bounded in memory and in the record."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from onnx import TensorProto

from parity.checking.locating.judging import sound_runs
from parity.checking.locating.probes import Prober
from parity.numerics.onnx.cutting import Cutter
from parity.numerics.onnx.layerwise import Effect, largest_value, relative_error
from parity.numerics.onnx.noise import Emulation
from parity.results.location import Chart, LayerError

MOST_POINTS = 200
_MOST_ELEMENTS = 16_000_000


def exposable(cutter: Cutter, layers: Iterable[int]) -> list[str]:
    """The float results of as many of these layers as there is room for, the first ones first."""
    found: list[str] = []
    room = _MOST_ELEMENTS
    for name in dict.fromkeys(cutter.layers[index].output[0] for index in layers):
        if cutter.types.get(name) == TensorProto.FLOAT and len(found) < MOST_POINTS:
            size = math.prod(cutter.shapes[name])
            if size <= room:
                found.append(name)
                room -= size
    return found


def _spread_out(count: int) -> list[int]:
    """The places up to ``count``, in an order of which every beginning is evenly spread."""
    return sorted(range(count), key=lambda place: f"{count - 1 - place:032b}"[::-1])


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def measured(prober: Prober, favoured: Sequence[int]) -> Chart | None:
    """The error in one more engine of the whole graph, in which inner tensors are outputs."""
    cutter, points = prober.cutter, []
    names = exposable(cutter, [*(i for i in favoured if i >= 0), *_spread_out(prober.depth)])
    with prober.attempt(f"measuring the error by layer (build {prober.builds + 1})"):
        part = cutter.cut(range(prober.depth), static=False, expose=names)
        got, expected, recipe = prober.run(part, static=False)
        noise, largest = (
            Emulation(expected, part.feeds, recipe.precision),
            largest_value(recipe.precision),
        )
        for name in sorted(got.keys() & names, key=cutter.positions.__getitem__):
            spread = sound_runs(noise, name, 1)
            rounding = (relative_error(run, spread.plain, largest) for run in spread.runs)
            point = LayerError(
                layer=prober.layer(cutter.positions[name]),
                error=_short(relative_error(got[name], noise.outputs[name], largest)),
                rounding=_short(next(rounding, None)),
            )
            points.append(point)
    quantised = f"the simulated {prober.build.recipe.precision} graph"
    against = quantised if prober.build.quantised else "float32 on the CPU"
    return Chart(source="engine", against=against, points=tuple(points)) if points else None


def point(prober: Prober, effect: Effect, error: float | None) -> LayerError:
    """One of an emulated layer's errors, for the record."""
    layer = prober.layer(prober.cutter.positions[effect.node.output[0]])
    return LayerError(layer=layer, error=_short(error), overflows=bool(effect.overflows))


def emulated(prober: Prober, effects: Sequence[Effect]) -> Chart:
    """The error that the precision causes. Layers that overflow are the last to be left out."""
    order = sorted(_spread_out(len(effects)), key=lambda index: not effects[index].overflows)
    shown = (effects[index] for index in sorted(order[:MOST_POINTS]))
    points = tuple(point(prober, effect, effect.error) for effect in shown)
    return Chart(source="emulation", against="float32 on the CPU", points=points)
