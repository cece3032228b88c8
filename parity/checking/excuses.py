"""Matching a failure against the known faults, and looking past them for a new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from parity.checking.known import KnownFault
from parity.checking.links import Links
from parity.checking.outcome import Outcome
from parity.graph.resolve import Graph
from parity.names import Precision


def excuse(
    chain: Links[Any], outcome: Outcome, expected: Sequence[KnownFault], graph: Graph, *, runs: bool
) -> tuple[Outcome, tuple[KnownFault, ...]]:
    """The outcome to report, and the faults that account for all of it. There may be none.

    A known fault must not hide another. So the chain is walked again with the fault allowed for:
    at the precision that bounds it, with the engine held against the faulty export, for the
    other outputs on their own, and with the engine's general kernels.
    """
    search = _Search(expected, graph, runs)
    left = search.past(chain, outcome)
    faults = tuple({fault.id: fault for fault in search.faults}.values())
    if left and left.failed:
        beyond = "".join(f"\nthis is beyond the known fault {fault.id}" for fault in faults)
        return replace(left, message=left.message + beyond), ()
    if faults and left and left.verdict == "pass":
        coarser = all(fault.bound.precision for fault in faults)
        metrics = left.metrics if coarser else outcome.metrics
        outcome = replace(outcome, metrics=metrics, compared=True, noise_ratio=left.noise_ratio)
    return outcome, faults


@dataclass
class _Search:
    expected: Sequence[KnownFault]
    graph: Graph
    runs: bool
    faults: list[KnownFault] = field(default_factory=list)

    def past(
        self,
        chain: Links[Any],
        outcome: Outcome,
        held_to: Precision | None = None,
        trust_export: bool = False,
    ) -> Outcome | None:
        """What is left once the known faults are allowed for. None if one ends the chain."""
        while outcome.failed:
            usable = (f for f in self.expected if not (held_to and f.bound.precision))
            fault = next((f for f in usable if self._explains(f, outcome)), None)
            upstream = outcome.verdict == "mismatch" and outcome.stage in ("native", "export")
            if fault is None or (trust_export and upstream):
                return outcome
            self.faults.append(fault)
            found = outcome.departure
            if found and fault.bound.precision and found.kind in ("values", "ceiling"):
                held_to = fault.bound.precision
            elif found and found.output in chain.native:
                if others := [name for name in chain.native if name != found.output]:
                    rest, chain = chain.only(others), chain.only([found.output])
                    again = self._walk(rest, held_to, trust_export)
                    left = self.past(rest, again, held_to, trust_export)
                    if left and left.failed:
                        return left
                if not upstream:
                    return None if outcome.general else self._general(chain, held_to, trust_export)
                trust_export = True
            else:
                return None
            outcome = self._walk(chain, held_to, trust_export)
        return outcome

    def _general(
        self, chain: Links[Any], held_to: Precision | None, trust_export: bool
    ) -> Outcome | None:
        """A failure of the general kernels that no known fault accounts for."""
        if (twin := chain.twin) is None:
            return None
        left = self.past(twin, self._walk(twin, held_to, trust_export), held_to, trust_export)
        return left if left and left.failed else None

    def _explains(self, fault: KnownFault, outcome: Outcome) -> bool:
        found = outcome.departure
        return fault.covers(outcome) and (not found or fault.when.reaches(self.graph, found.output))

    def _walk(self, chain: Links[Any], held_to: Precision | None, trust_export: bool) -> Outcome:
        if self.runs:
            return chain.walk(held_to=held_to, trust_export=trust_export)
        return chain.build_only(trust_export=trust_export)
