"""Naming the known upstream fault that a failure looks like. That excuses nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from onnx import NodeProto, helper

from parity.arrays import digest
from parity.case.conditions import Situation
from parity.case.known import Fault, KnownFault, OnnxPattern, listed_faults
from parity.checking.execution import Run
from parity.checking.locating.suspects import suspects
from parity.errors import MachineError, ParityError
from parity.numerics.onnx.network import Network
from parity.results.location import Location
from parity.results.outcome import Outcome

_MOST = 2
_RERUNS = 3
_UNREPEATABLE = "the engine gives other results when it runs the same inputs again"


def with_repeatability(outcome: Outcome, run: Run | None) -> Outcome:
    """Say so if an engine's mismatch comes and goes, since a replay may then pass."""
    if run is None or (outcome.verdict, outcome.stage) != ("mismatch", "engine") or run.error:
        return outcome
    first = digest(run.got, run.inner)
    reruns = (run.again() for _ in range(_RERUNS))
    with suppress(MachineError):  # the mismatch stands
        if any(not own.error and digest(own.got, own.inner) != first for own in reruns):
            return outcome.noting(_UNREPEATABLE)
    return outcome


def lacks_its_node(fault: KnownFault, run: Run) -> bool:
    """Whether a fault that would excuse much is out of the question for this export."""
    if not (fault.bound.wrong and (pattern := fault.onnx)):
        return False
    network = _export(run)
    return network is not None and not any(_matches(pattern, node) for node in network.nodes)


def in_saved_model(
    now: Situation, outcome: Outcome, run: Run | None, location: Location | None
) -> Sequence[Fault]:
    """The faults whose error text, ONNX node and size of error fit, those of this release first."""
    nodes = _nodes(run, outcome, location)
    faults = (f for f in listed_faults() if f.may_stand_in(now.versions))
    found = [f for f in faults if _on_route(f, now) and _fits(f, outcome, nodes)]
    return ([fault for fault in found if fault.stands_in(now.versions)] or found)[:_MOST]


def in_case(now: Situation, outcome: Outcome) -> Sequence[Fault]:
    """The faults that would account for the failure, but are declared for other releases only."""
    faults = (f for f in listed_faults() if isinstance(f, KnownFault) and f.covers(outcome))
    other = (f for f in faults if f.may_stand_in(now.versions) and not f.stands_in(now.versions))
    fitting = (f for f in other if f.bound.precision in (None, outcome.resembles))
    fitting = (f for f in fitting if not f.bound.race or _UNREPEATABLE in outcome.notes)
    return [fault for fault in fitting if fault.when.holds(now)][:_MOST]


def hints(faults: Sequence[Fault], now: Situation) -> Iterator[str]:
    """What to tell above the log."""
    for fault in faults:
        seen = "" if fault.stands_in(now.versions) else f" (seen in {', '.join(fault.versions)})"
        yield f"this looks like the known fault {fault.id}{seen}: {fault.reason}"
        if fault.workaround:
            yield f"way round it: {fault.workaround}"


def _export(run: Run) -> Network | None:
    try:
        return run.model.interpreter.network
    except ParityError:  # there is none
        return None


def _nodes(run: Run | None, outcome: Outcome, location: Location | None) -> list[NodeProto]:
    """The nodes of the wrong block or of the located layers, and else all."""
    network = _export(run) if run else None
    return (suspects(network, outcome.blocks, location) or network.nodes) if network else []


def _on_route(fault: Fault, now: Situation) -> bool:
    route = ((now.target, fault.when.targets), (now.precision, fault.when.precisions))
    return all(value in allowed for value, allowed in route if allowed)


def _fits(fault: Fault, outcome: Outcome, nodes: Iterable[NodeProto]) -> bool:
    bound, pattern = fault.bound, fault.onnx
    if outcome.stage not in fault.stage:
        return False
    if pattern and not any(_matches(pattern, node) for node in nodes):
        return False
    if bound and bound.race:
        return _UNREPEATABLE in outcome.notes
    if bound and bound.message and re.search(bound.message, outcome.message):
        return True
    if pattern is None:
        return False
    if bound is None:
        return outcome.verdict == {"wrong": "mismatch"}.get(str(fault.kind), fault.kind)
    if fault.kind == "fallback" and outcome.verdict == "mismatch":  # by the size of its error
        return bound.precision is not None and outcome.resembles == bound.precision
    return bound.covers(outcome)


def _matches(pattern: OnnxPattern, node: NodeProto) -> bool:
    stated = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    wanted = {k: v.encode() if isinstance(v, str) else v for k, v in pattern.has.items()}
    return node.op_type in pattern.op and all(stated.get(k) == v for k, v in wanted.items())
