"""When the precision is to blame: the layers that suffer most, and a few to keep in float32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from parity.arrays import Tensors
from parity.checking.comparator import Comparator
from parity.checking.locating.chart import emulated, point
from parity.checking.locating.keeping import MARGINS, Sample, Search
from parity.checking.locating.probes import Prober
from parity.numerics.compare import Comparison
from parity.numerics.onnx.layerwise import Effect, Narrowing, largest_value
from parity.numerics.onnx.network import node_name
from parity.results.location import Location, Mend, Overflow
from parity.results.outcome import stage

_FAR_OFF = 3
"""An engine that uses this many times the tolerance is not helped by a wider margin."""
_MOST_EMULATIONS = 80
_MOST_OVERFLOWS, _MOST_NOISY = 20, 5


class Mender:
    """Explains one failure by emulation, and confirms its cure by building."""

    def __init__(self, prober: Prober, comparator: Comparator, want: Tensors) -> None:
        self._prober, self._comparator, self._want = prober, comparator, want
        self._build = build = prober.build
        self._precision = build.recipe.precision
        self._kept = tuple(build.recipe.builder.keep_fp32)
        ranges = build.ranges if build.quantised and not build.recipe.calibrator else {}
        if build.recipe.calibrator:
            ranges = {name: 127 * scale for name, scale in build.inspection.scales.items()}
        self._narrowing = Narrowing(build.source, self._precision, ranges)
        samples = [Sample(comparator, want)]
        self.search = Search(build, self._narrowing.run, self._kept, prober.progress, samples)

    def explain(self, failure: Comparison) -> Location:
        """Name the layers, and look for those that cure the engine's ``failure`` in float32."""
        prober, precision = self._prober, self._precision
        prober.progress(f"emulating {precision} layer by layer")
        effects = self._narrowing.effects(self._comparator.feeds, self._kept)
        effects.sort(key=lambda effect: prober.cutter.positions[effect.node.output[0]])
        narrowed = [effect for effect in effects if effect.narrowed]
        ranked = sorted(narrowed, key=_urgency)
        scale = self.search.optimism((), self.search.share(failure))
        mend, notes = self._mend(list(dict.fromkeys(node_name(e.node) for e in ranked)), scale)
        if (used := self.search.used()) <= 1:
            notes.append(
                f"The emulation itself passes, with {used:.0%} of the limit used, so "
                "these layers explain only a part of the engine's error."
            )

        overflows = self._overflows(narrowed)
        needed = [o for o in overflows if mend is None or o.layer.name in mend.keep_fp32]
        if spare := len(overflows) - len(needed):
            notes.append(f"Tensors that overflow but need no mending, as masks do: {spare}.")
        noisy = sorted((e for e in narrowed if e.added), key=lambda e: -(e.added or 0))
        noisiest = () if needed else tuple(point(prober, e, e.added) for e in noisy[:_MOST_NOISY])
        summary = f"No layer of this graph loses anything in emulated {precision}."
        if needed:
            summary = f"{precision} overflows at {needed[0].layer}."
        elif noisiest:
            summary = f"{precision} loses too much, and {noisiest[0].layer} adds the most error."
        return Location(
            summary=summary,
            overflows=tuple(needed[:_MOST_OVERFLOWS]),
            noisiest=noisiest,
            mend=mend,
            chart=emulated(prober, effects),
            notes=tuple(notes),
        )

    def _overflows(self, effects: Sequence[Effect]) -> list[Overflow]:
        found: dict[str, Overflow] = {}
        largest = largest_value(self._precision)
        for effect in effects:
            layer = point(self._prober, effect, None).layer
            for name, size in effect.overflows.items():
                entry = Overflow(layer=layer, tensor=name, magnitude=size, largest=largest)
                found.setdefault(name, entry)
        return list(found.values())

    def _mend(self, ranked: list[str], scale: float) -> tuple[Mend | None, list[str]]:
        mend, notes = (
            None,
            ["No small set of layers was found that makes it pass when kept in fp32."],
        )
        tried = []
        for margin in MARGINS:
            chosen = self._few(ranked, margin * scale)
            if not chosen or len(chosen) > min(max(len(ranked) // 2, 4), len(ranked) - 1):
                break
            if chosen in tried:
                continue
            tried.append(chosen)
            order = [node_name(node) for node in self._prober.cutter.layers]
            keep = (*self._kept, *dict.fromkeys(name for name in order if name in chosen))
            found = self._confirm(keep)
            mend = Mend(keep_fp32=keep, confirmed=found is not None and found.agrees)
            if found is None or found.mismatch is None:
                return mend, []
            notes = [
                f"An engine with those layers in fp32 still fails, so there may be a fault as "
                f"well: output {found.mismatch.output!r}: {found.mismatch.message}"
            ]
            if self.search.share(found) > _FAR_OFF:
                break
        return mend, notes

    def _few(self, ranked: list[str], goal: float) -> set[str] | None:
        """The fewest first layers that reach the goal, without those that are not needed."""

        def go_on() -> bool:
            if self.search.emulations >= _MOST_EMULATIONS:
                self._prober.incomplete.append(
                    f"the cap of {_MOST_EMULATIONS} emulations was reached, so fewer layers may do"
                )
            return self.search.emulations < _MOST_EMULATIONS

        found = self.search.fewest([(name,) for name in ranked], goal, go_on)
        return None if found is None else {name for (name,) in found}

    def _confirm(self, keep: tuple[str, ...]) -> Comparison | None:
        prober, build, found = self._prober, self._build, None
        builder = build.recipe.builder.model_copy(update={"keep_fp32": keep})
        with (
            prober.attempt(f"trying the suggested fp32 layers (build {prober.builds + 1})"),
            prober.built(build.source, replace(build.recipe, builder=builder)) as mended,
        ):
            with stage("engine"):
                got = mended.run(mended.engine, self._comparator)
            comparator = (
                replace(self._comparator) if build.quantised else self._comparator
            )  # it keeps each graph
            found = mended.compare(comparator, got, self._want)
        return found


def _urgency(effect: Effect) -> tuple[bool, float]:
    return not effect.overflows, -(math.inf if effect.added is None else effect.added)
