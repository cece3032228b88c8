"""Finding by emulation the fewest nodes to keep out of a reduced precision."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parity.arrays import Tensors
from parity.checking.blocks import ceiling_used, compare_outputs, overall_ceiling
from parity.checking.build import Build
from parity.checking.comparator import Comparator
from parity.checking.locating.bisection import fewest
from parity.errors import EmulationError
from parity.numerics.compare import Comparison
from parity.numerics.metrics import Metrics
from parity.numerics.tasks import Tally

MARGINS = (0.9, 0.6, 0.3)
"""The share of the limits that the emulation may use, for each engine that is tried."""

Group = tuple[str, ...]
"""Nodes that are kept together or not at all."""


@dataclass(frozen=True)
class Sample:
    """One batch of inputs, and the native result."""

    comparator: Comparator
    want: Tensors


@dataclass
class Search:
    """``emulate`` runs the graph of ``build`` at its precision, with some nodes kept."""

    build: Build
    emulate: Callable[[Tensors, Collection[str]], Tensors]
    kept: Collection[str]
    """The nodes that are kept in any case."""
    step: Callable[[str], None]
    samples: list[Sample] = field(default_factory=list)
    by_block: bool = False
    """Whether the outputs are held to the limits of a model whose blocks are judged too."""
    tally: Tally = field(default_factory=lambda: Tally((), Path()))
    """Of the task metrics."""

    def __post_init__(self) -> None:
        self.emulations = 0
        self._precision = self.build.recipe.precision
        self._known: dict[tuple[frozenset[str], int], tuple[float, bool]] = {}

    def fewest(
        self, ranked: Sequence[Group], goal: float, go_on: Callable[[], bool]
    ) -> list[Group] | None:
        """The fewest first groups with which no more than ``goal`` of any limit is used."""

        def enough(groups: list[Group]) -> bool:
            return self.used([name for group in groups for name in group], goal) <= goal

        return fewest(ranked, enough, go_on)

    def used(self, more: Collection[str] = (), goal: float = math.inf) -> float:
        """The largest share of any limit with these nodes kept too, or the first above ``goal``."""
        key = frozenset((*self.kept, *more)), len(self.samples)
        share, whole = self._known.get(key, (0.0, False))
        if not whole and share <= goal:
            self.emulations += 1
            self.step(f"trying layers in fp32 (emulation {self.emulations})")
            share, _ = self._known[key] = self._measured(key[0], goal)
        return share

    def _measured(self, keep: Collection[str], goal: float) -> tuple[float, bool]:
        """With whether that is final."""
        tally, worst = self.tally.anew(), 0.0
        for sample in [*self.samples]:
            comparator = sample.comparator
            try:
                got = comparator.renamed(self.emulate(comparator.feeds, keep))
            except EmulationError:  # such as an index that was computed from a NaN
                return math.inf, True
            worst = max(worst, self.share(self._judged(sample, got)))
            if worst > goal:  # it is likely to turn the next choice down too
                self.samples.sort(key=lambda other: other is not sample)
                return worst, False
            tally.add(comparator.inputs, got, sample.want)
        # The larger of the usual margin and that for chance counts, and not both.
        shares = (max(s.used, MARGINS[0] * s.used_with_margin) for s in tally.scores if s.samples)
        return max([worst, *shares]), True

    def _judged(self, sample: Sample, got: Tensors) -> Comparison:
        comparator, want = sample.comparator, sample.want
        if self.build.quantised:
            return comparator.loss(got, want, self._precision)
        if self.by_block:
            return compare_outputs(self.build, comparator, got, want, self._precision)
        return self.build.compare(comparator, got, want)

    def share(self, found: Comparison) -> float:
        """How much of its limits a comparison uses. Above 1 if and only if it disagrees."""
        share = self.share_of(found.metrics.values())
        return min(share, 1.0) if found.agrees else share if share > 1 else math.inf

    def share_of(self, outputs: Iterable[Metrics]) -> float:
        """The same from the outputs' metrics, for the limit that keeping nodes helps to meet."""
        comparator = self.samples[0].comparator
        row = comparator.tolerance(self._precision)
        ceiling = overall_ceiling(comparator, self._precision) if self.by_block else None

        def share(own: Metrics) -> float:
            if self.build.quantised and row.loss:
                return (own.loss or 0.0) / row.loss
            return ceiling_used(own, ceiling) if ceiling and own.allowed else own.used

        return max(map(share, outputs), default=0.0)

    def optimism(self, more: Collection[str], engine: float) -> float:
        """What to multiply a goal by, since an engine with these nodes kept used that share.

        An engine may round more than the emulation, which then has to do so much better.
        """
        used = self.used(more)
        return used / engine if used <= 1 < engine else 1.0
