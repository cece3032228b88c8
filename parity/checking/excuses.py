"""Matching a failure against the known faults, and looking past them for a new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from parity.checking.known import KnownFault
from parity.checking.links import Links
from parity.checking.outcome import Outcome
from parity.names import Precision


def excuse(
    chain: Links[Any], outcome: Outcome, expected: Sequence[KnownFault], *, runs: bool
) -> tuple[Outcome, tuple[KnownFault, ...]]:
    """The outcome to report, and the faults that account for all of it. There may be none.

    A known fault must not hide another. So the chain is walked again with the fault allowed for:
    at the precision that bounds it, or with the engine held against the faulty export.
    """
    faults: list[KnownFault] = []
    held_to: Precision | None = None
    trust_export = False
    current = outcome
    while current.failed:
        fault = next((f for f in expected if f not in faults and f.covers(current)), None)
        if fault is None:
            beyond = "".join(f"\nthis is beyond the known fault {f.id}" for f in faults)
            return replace(current, message=current.message + beyond), ()
        faults.append(fault)
        upstream = current.verdict == "mismatch" and fault.stage in ("native", "export")
        if not runs or not (fault.bound.precision or upstream):
            break
        held_to = fault.bound.precision or held_to
        trust_export |= fault.bound.precision is None
        current = chain.walk(held_to=held_to, trust_export=trust_export)
    if faults and current.verdict == "pass":
        metrics = outcome.metrics if trust_export else current.metrics
        outcome = replace(outcome, metrics=metrics, compared=True, noise_ratio=current.noise_ratio)
    return outcome, tuple(faults)
