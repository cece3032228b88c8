"""Matching a failure against the known faults, and looking past them for a new one."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from parity.case.known import KnownFault
from parity.checking.execution import Run
from parity.checking.verdict import NOTHING, Allowance, verdict
from parity.graph.resolve import Graph
from parity.names import UPSTREAM
from parity.results.outcome import Outcome, StageError

_RACE_TRIES = 5


def account_for(
    run: Run, outcome: Outcome, expected: Sequence[KnownFault], graph: Graph
) -> tuple[Outcome, tuple[KnownFault, ...]]:
    """The outcome to report, and the faults that account for all of it. There may be none.

    A known fault must not hide another. So the run is judged again with the fault allowed for: at
    the precision that bounds it, with the engine compared with the faulty export, for the other
    outputs on their own, on the engine's alternative forms, and in further runs of one that races.
    A race may need a busy GPU, so the other workers wait for those runs.
    """
    with ExitStack() as held:
        search = _Search(expected, graph, held)
        left = search.past(run, outcome, NOTHING)
    faults = tuple({fault.id: fault for fault in search.faults}.values())
    if left and left.failed:
        return left.noting(*(f"this is beyond the known fault {fault.id}" for fault in faults)), ()
    if faults and left and left.verdict == "pass":
        whole = all(fault.bound.needs_a_pass for fault in faults)
        outcome = replace(
            outcome,
            metrics=left.metrics if whole else outcome.metrics,
            compared=True,
            noise_ratio=left.noise_ratio,
            checks=left.checks,
            baseline=left.baseline if all(fault.bound.steady for fault in faults) else None,
            blocks=left.blocks,
        )
    return replace(outcome, compared=outcome.compared and not search.overflowed), faults


@dataclass
class _Search:
    expected: Sequence[KnownFault]
    graph: Graph
    held: ExitStack
    faults: list[KnownFault] = field(default_factory=list)
    overflowed: bool = False
    """Whether the engine's result shows nothing, since a wrong export overflows its precision."""

    def past(self, run: Run, outcome: Outcome, allowance: Allowance) -> Outcome | None:
        """What is left once the known faults are allowed for. None if nothing more can be seen."""
        tries = 0
        while outcome.failed:
            if allowance.wrong_export and outcome.cause and outcome.cause.kind == "overflow":
                self.overflowed = True
                return None
            usable = (f for f in self.expected if not (allowance.precision and f.bound.precision))
            usable = (f for f in usable if not (f.bound.race and tries == _RACE_TRIES))
            fitting = (f for f in usable if self._explains(f, outcome))
            fault = min(fitting, key=lambda own: own.bound.race, default=None)
            upstream = outcome.verdict == "mismatch" and outcome.stage in UPSTREAM
            if fault is None or (allowance.wrong_export and upstream):
                return outcome
            if fault.bound.race:
                self.held.enter_context(run.alone())
                run, tries, before = run.again(), tries + 1, outcome.message
                outcome = verdict(run, allowance)
                if outcome.message != before:  # a failure that stays as it is shows no race
                    self.faults.append(fault)
                continue
            self.faults.append(fault)
            found = outcome.mismatch
            if found and fault.bound.precision and found.kind in ("values", "ceiling"):
                allowance = replace(allowance, precision=fault.bound.precision)
            elif _in_a_block(outcome):
                allowance = replace(allowance, outputs_only=True)
            elif found and found.output in run.native:
                if others := [name for name in run.native if name != found.output]:
                    if failure := self._new_failure([run.only(others)], allowance):
                        return failure
                    run = run.only([found.output])
                if not upstream:
                    return None if outcome.alternative else self._in_alternatives(run, allowance)
                allowance = replace(allowance, wrong_export=True)
            else:
                return None
            outcome = verdict(run, allowance)
        return outcome

    def _in_alternatives(self, run: Run, allowance: Allowance) -> Outcome | None:
        try:
            return self._new_failure(run.alternatives(), allowance)
        except StageError as error:
            return error.outcome

    def _new_failure(self, runs: Sequence[Run], allowance: Allowance) -> Outcome | None:
        """The first failure of these runs that no known fault accounts for."""
        left = (self.past(run, verdict(run, allowance), allowance) for run in runs)
        return next((outcome for outcome in left if outcome and outcome.failed), None)

    def _explains(self, fault: KnownFault, outcome: Outcome) -> bool:
        found = None if _in_a_block(outcome) else outcome.mismatch
        return fault.covers(outcome) and (not found or fault.when.reaches(self.graph, found.output))


def _in_a_block(outcome: Outcome) -> bool:
    return outcome.cause is not None and outcome.cause.kind == "block differs"
