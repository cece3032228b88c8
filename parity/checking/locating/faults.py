"""Finding the first layer at which an engine differs, and the least that fails alone.

To shrink a failing prefix, its last 1, 2, 4... layers are built with static shapes, and given the
float32 values that the CPU computes at the cut.
"""

from __future__ import annotations

from collections.abc import Sequence

from parity.checking.locating.bisection import bisect, gallop
from parity.checking.locating.chart import exposable, measured
from parity.checking.locating.probes import Probe, Prober
from parity.graph.files import save_tensors
from parity.results.location import Location, Subgraph

_FEW_LAYERS = 8
"""So many are listed in the record, and tried one by one for whether they are needed."""


def find_fault(prober: Prober) -> Location:
    """Bisect the graph's prefixes, then shrink the first that fails."""
    depth = prober.depth
    passing, failing, prefix = _first_prefix(prober)
    if prefix is None or not prefix.mismatches:
        summary = "The mismatch was not located: " + (
            "no part of the graph that could be built differs."
            if prefix is None
            else "in new engines, neither the graph nor a part of it differs beyond rounding."
        )
        return Location(summary=summary, chart=prefix and measured(prober, ()))

    smallest = _smallest(prober, prefix)
    last, notes = prober.layer(smallest.layers[-1]), []
    if failing - passing == 1 or len(smallest.layers) == 1:
        first = "The first layer that differs" if failing - passing == 1 else "A layer that differs"
        layer, summary = last, f"{first} is {last}, layer {last.position} of {depth}."
        if failing - passing == 1 and last.position < failing:
            notes.append(f"In the whole graph, its error shows only at {prober.layer(passing)}.")
    else:
        ends = f"{prober.layer(passing)} to {prober.layer(failing - 1)}"
        layer, summary = (
            None,
            f"The first mismatch is in layers {passing + 1} to {failing}, {ends}.",
        )

    vanishes = None
    if inner := exposable(prober.cutter, smallest.layers[-2::-1]):
        exposed = prober.probe(smallest.layers, static=smallest.static, expose=inner)
        vanishes = not exposed.mismatches if exposed else None
    if vanishes:
        notes.append(
            "The fault vanishes when the tensors between the subgraph's layers are made outputs. "
            "That keeps the layers from being fused, so it points to a fusion fault."
        )
    if not smallest.static:
        notes.append(
            "No part was seen to fail when built for these shapes alone, so the subgraph keeps "
            "the model's inputs and has to be built with its profile."
        )
    with prober.attempt("saving the subgraph"):
        _save(prober, smallest)
    tensor, how = next(iter(smallest.mismatches.items()))
    subgraph = Subgraph(
        size=len(smallest.layers),
        layers=tuple(map(prober.layer, smallest.layers[-_FEW_LAYERS:])),
        static=smallest.static,
        departure=f"{tensor!r}: {how}",
        vanishes_when_exposed=vanishes,
    )
    chart = measured(prober, (smallest.layers[-1], smallest.layers[-1] - 1))
    return Location(summary=summary, layer=layer, subgraph=subgraph, chart=chart, notes=(*notes,))


def smallest_failing(prober: Prober, likely: Sequence[int]) -> Probe | None:
    """The least that fails alone. If the ``likely`` layers do, no prefix is built."""
    start = prober.probe(sorted(likely), static=True) if likely else None
    if not (start and start.mismatches):
        start = _first_prefix(prober)[2]
    return _smallest(prober, start) if start and start.mismatches else None


def _first_prefix(prober: Prober) -> tuple[int, int, Probe | None]:
    """The sizes of the longest that passes and of the shortest that may fail, and the latter."""

    def prefix_fails(size: int) -> bool | None:
        probe = prober.probe(range(size), static=False)
        return bool(probe.mismatches) if probe else None

    passing, failing = bisect(0, prober.depth, prefix_fails)
    return passing, failing, prober.probe(range(failing), static=False)


def _smallest(prober: Prober, prefix: Probe) -> Probe:
    """Drop layers from the front, the back and the middle, for as long as the rest fails."""
    best = prefix

    def fails(layers: Sequence[int]) -> bool | None:
        nonlocal best
        probe = prober.probe(layers, static=True)
        if probe and probe.mismatches and (not best.static or len(layers) < len(best.layers)):
            best = probe
        return bool(probe.mismatches) if probe else None

    cutter = prober.cutter
    cone = cutter.leading_to([*prefix.mismatches, *cutter.written(prefix.layers[-1:])])
    if gallop(len(cone), lambda size: fails(cone[-size:])) is None:
        return prefix
    # A small fault may stand out from the noise of a long prefix only some layers later.
    window = best.layers
    if len(window) > 1 and fails(window[:-1]):
        bisect(0, len(window) - 1, lambda size: fails(window[:size]))
        window = best.layers
        gallop(len(window) - 1, lambda size: fails(window[-size:]))
    if len(best.layers) <= _FEW_LAYERS:
        for index in best.layers[1:-1]:
            fails([other for other in best.layers if other != index])
    return best


def _save(prober: Prober, probe: Probe) -> None:
    part = prober.cutter.cut(probe.layers, static=probe.static)
    folder = prober.build.folder / "fault"
    folder.mkdir(parents=True, exist_ok=True)
    part.graph.network.save(folder / "subgraph.onnx")
    save_tensors(folder / "inputs.npz", part.feeds)
