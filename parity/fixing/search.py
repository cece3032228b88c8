"""Finding by emulation the fewest nodes to keep out of a reduced precision."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from parity.arrays import Tensors
from parity.case.schema import Case
from parity.checking.blocks import by_noise
from parity.checking.comparator import Comparator
from parity.checking.locating.bisection import fewest
from parity.environments.provision import Progress
from parity.errors import EmulationError
from parity.fixing.conversions import Change, Conversion
from parity.numerics.onnx.blocks import find_cuts
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.tasks import Tally, missed
from parity.precisions import QUANTISED, Precision

_PRUNING_SECONDS = 90


@dataclass(frozen=True)
class Sample:
    """One batch of inputs, and the native result."""

    comparator: Comparator
    want: Tensors


@dataclass
class Search:
    """``source`` is the graph on which the precision's own noise is emulated."""

    case: Case
    source: Interpreter
    precision: Precision
    step: Progress

    def __post_init__(self) -> None:
        self._deep = bool(find_cuts(self.source.network))
        self.emulations = 0

    def changes(
        self,
        conversion: Conversion,
        samples: Sequence[Sample],
        kept: Collection[str],
        margin: float,
    ) -> list[Change] | None:
        """What to keep beside ``kept``, so that no more than ``margin`` of any limit is used."""
        known: dict[frozenset[str], bool] = {}

        def enough(changes: Sequence[Change]) -> bool:
            keep = frozenset((*kept, *(name for change in changes for name in change.nodes)))
            if keep not in known:
                self.emulations += 1
                self.step(f"emulation {self.emulations}, with {len(keep):,} of the nodes kept")
                known[keep] = self._passes(conversion, samples, keep, margin)
            return known[keep]

        if enough([]):
            return []
        self.step(f"emulating {self.precision} node by node")
        ranked = conversion.candidates([sample.comparator.feeds for sample in samples])
        end = time.monotonic() + _PRUNING_SECONDS
        found = fewest(ranked, enough, lambda: time.monotonic() < end)
        return found and [change for change in ranked if change in found]

    def _passes(
        self,
        conversion: Conversion,
        samples: Sequence[Sample],
        keep: Collection[str],
        margin: float,
    ) -> bool:
        tally = Tally([m.tightened(margin) for m in self.case.metrics], self.case.folder)
        for sample in samples:
            try:
                got = sample.comparator.renamed(conversion.run(sample.comparator.feeds, keep))
            except EmulationError:  # such as an index that was computed from a NaN
                return False
            if self._used(sample, got) > margin:
                return False
            tally.add(sample.comparator.inputs, got, sample.want)
        return not missed(tally.scores)

    def _used(self, sample: Sample, got: Tensors) -> float:
        """The share of its limits that a check would find used."""
        comparator, precision = sample.comparator, self.precision
        row = comparator.tolerance(precision)
        if precision in QUANTISED:
            found = comparator.loss(got, sample.want, precision)
            shares = [(m.loss or 0) / (row.loss or math.inf) for m in found.metrics.values()]
        elif self._deep and row.noise is not None:
            found = by_noise(comparator, precision).within(got, sample.want, self.source, precision)
            off = (m for m in found.metrics.values() if m.max_abs > row.ceiling.atol)
            shares = [m.relative_l2 / row.ceiling.rtol for m in off]
        else:
            found = comparator.within(got, sample.want, self.source, precision)
            shares = [m.used for m in found.metrics.values()]
        return max(shares, default=0.0) if found.agrees else math.inf
