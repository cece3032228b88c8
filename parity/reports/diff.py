"""What changed between two runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from parity.errors import InputError
from parity.numerics.sketch import decode
from parity.numerics.tolerances import Tolerance
from parity.registry import ROLES
from parity.reports.matrix import label
from parity.reports.record import Machine, Record
from parity.results.baseline import Baseline
from parity.results.result import Result

Kind = Literal[
    "newly failing",
    "lost coverage",
    "drifted",
    "changed",
    "newly fixed",
    "still failing",
    "not comparable",
    "added",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
REGRESSIONS: tuple[Kind, ...] = ("newly failing", "lost coverage")

# Two results can lie on opposite sides of the exact one, each as far from it as the noise.
_APART = 2.0
# Sketches are stored as float32.
_STORAGE = 2.0**-22
_NOTED_SLOWDOWN = 0.1


@dataclass(frozen=True)
class Change:
    """What became of one item."""

    name: str
    kind: Kind
    detail: str
    old: Result | None
    new: Result | None


@dataclass(frozen=True)
class Diff:
    """Two runs, compared item by item."""

    old: Record
    new: Record
    environment: tuple[tuple[str, str, str], ...]
    """Each thing that differs, with its old and its new value."""
    changes: tuple[Change, ...]
    unchanged: int
    subject: str = ""
    """The upgrade that the two runs were made to try, if they were."""
    undecided: bool = False
    """Whether a shared GPU hides if an engine is within the slowdown that is allowed."""

    def about(self, package: str, old: str, new: str) -> Diff:
        """The same, led by the package whose two releases were run."""
        rows = sorted(self.environment, key=lambda row: _package(row[0]) != _package(package))
        return replace(self, environment=tuple(rows), subject=f"{package} {old} → {new}")

    @property
    def regressed(self) -> bool:
        """Whether anything newly fails or is no longer covered."""
        return any(change.kind in REGRESSIONS for change in self.changes)

    @property
    def status(self) -> int:
        """The exit status: 1 for a regression or a broken new run, 2 if it cannot tell."""
        if self.regressed or self.new.problems or self.new.partial:
            return 1
        apart = {
            change.name for kind in ("not comparable", "added") for change in self.of_kind(kind)
        }
        compared = any(_reach(r) and r.name not in apart for r in self.new.results)
        return 0 if compared and not self.undecided else 2

    def of_kind(self, kind: Kind) -> list[Change]:
        """The changes of one kind."""
        return [change for change in self.changes if change.kind == kind]

    def groups(self, kind: Kind) -> dict[str, list[Change]]:
        """The changes of one kind by their cause, so that a cause is told once."""
        found = defaultdict(list)
        for change in self.of_kind(kind):
            found[change.detail].append(change)
        return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))

    @property
    def verdict(self) -> str:
        """One line that sums it up."""
        counts = [f"{len(found):,} {kind}" for kind in KINDS if (found := self.of_kind(kind))]
        lead = ("No regression", "Regression", "Nothing to compare")[self.status]
        if self.status == 1 and not self.regressed:
            lead = "The new run failed"
        elif self.status == 2 and self.undecided:
            lead = "A shared GPU hides whether an engine got slower"
        return f"{lead}: {', '.join([*counts, f'{self.unchanged:,} unchanged'])}"


def diff(old: Record, new: Record, max_slowdown: float | None = None) -> Diff:
    """Compare two runs. An engine that is slower by more than ``max_slowdown`` percent fails."""
    before, after = ({result.name: result for result in run.results} for run in (old, new))
    if max_slowdown is not None and not any(result.latency for result in old.results):
        raise InputError("the old run timed no engine, so no slowdown can be seen; see --latency")
    changes, undecided = [], False
    for name in sorted({*before, *after}):
        pair = before.get(name), after.get(name)
        timed = _latency_change(*pair, max_slowdown)
        undecided |= timed is not None and timed[0] == "not comparable"
        fair = _without_chance(*pair), _without_chance(*pair[::-1])
        if found := [*filter(None, (_change(*fair), timed))]:
            kinds, details = zip(*found, strict=True)
            changes.append(Change(name, min(kinds, key=KINDS.index), "; ".join(details), *pair))
    unchanged = len({*before, *after}) - len(changes)
    environment = tuple(sorted(_differences(old.environment, new.environment), key=_is_minor))
    return Diff(old, new, environment, tuple(changes), unchanged, undecided=undecided)


def _without_chance(result: Result | None, other: Result | None) -> Result | None:
    """Drop the known faults that the other run had too, and only did not happen to meet."""
    if not (result and other and result.verdict == "known"):
        return result
    if other.failed or result.case_hash != other.case_hash:
        return result
    untried = result.examples and result.failure and not _retried(result, other)
    if not (chance := {*other.possible} & {*(result.known if untried else result.unsteady)}):
        return result
    known = tuple(name for name in result.known if name not in chance)
    return result.model_copy(update={"known": known, "verdict": "known" if known else "pass"})


def _is_minor(row: tuple[str, str, str]) -> bool:
    """Whether it is no framework, exporter or runtime, but a package that came with one."""
    main = {package for role in ROLES.values() for package in role.packages}
    return _package(row[0]) not in main


def _package(label: str) -> str:
    """The package in a label such as ``tensorflow-cpu (tensorflow)``, whichever build it is."""
    return re.sub(r"-(cpu|gpu|cu\d+)$", "", label.partition(" ")[0])


def _reach(result: Result | None) -> int:
    """2 if it was tried on a device, 1 if it could only be built, and otherwise 0."""
    if result is None or _prevented(result) or result.verdict in ("unsupported", "skipped"):
        return 0
    no_device = result.runtime is not None and result.runtime.device is None
    return 1 if no_device else 2


def _prevented(result: Result) -> bool:
    return result.setup_failed or result.machine_failed


def _wrong(result: Result) -> bool:
    return result.failed or result.verdict == "known"


def _cause(result: Result) -> str:
    blamed = f" at {result.stage}" if result.stage else ""
    first = result.message.partition("\n")[0]
    return f"{label(result)}{blamed}: {first}" if first else label(result)


def _change(old: Result | None, new: Result | None) -> tuple[Kind, str] | None:
    if new is None:
        return ("lost coverage", "missing from the new run") if _reach(old) else None
    if _prevented(new):
        cause = "nothing could run, which is no numerical fault: " + new.message.partition("\n")[0]
        return ("lost coverage" if _reach(old) else "still failing"), cause
    if old is None or not _reach(old):
        if new.failed:
            return "newly failing", f"{_cause(new)} (it did not run before)"
        return ("added", f"now {label(new)}") if _reach(new) else None
    if _reach(new) < _reach(old):
        return "lost coverage", f"now {_cause(new)}"
    if None not in (old.anchor_hash, new.anchor_hash) and old.anchor_hash != new.anchor_hash:
        return _after_edit(old, new)
    found = _after_failure(old, new) if _wrong(old) else _after_success(old, new)
    if old.tolerance and new.tolerance and _numbers(old.tolerance) != _numbers(new.tolerance):
        note = f"the tolerance changed from {_numbers(old.tolerance)} to {_numbers(new.tolerance)}"
        return (found[0], f"{found[1]}; {note}") if found else ("changed", note)
    return found


def _latency_change(
    old: Result | None, new: Result | None, limit: float | None
) -> tuple[Kind, str] | None:
    """It is a regression only beyond a ``limit``."""
    if not (old and new and old.latency and old.anchor_hash == new.anchor_hash):
        return None  # an edited model is told as not comparable
    before, after = old.latency, new.latency
    if after is None or (old.runtime and new.runtime and old.runtime.device != new.runtime.device):
        note = "it was not timed on the same kind of GPU as before"
        return None if limit is None else ("lost coverage", note)
    note = f"the latency went from {before} to {after}"
    if limit is not None and after.slower_than(before, limit / 100):
        return "newly failing", f"{note}, which is more than {limit:g}% slower"
    if limit is not None and after.may_be_slower_than(before, limit / 100):
        return "not comparable", f"{note}, which cannot be judged"
    moved = any(a.slower_than(b, _NOTED_SLOWDOWN) for a, b in ((after, before), (before, after)))
    return ("changed", note) if moved else None


def _numbers(row: Tolerance) -> str:
    fields = row.model_dump(exclude={"reason"}, exclude_defaults=True)
    fields |= fields.pop("ceiling")
    return ", ".join(f"{name} {value}" for name, value in fields.items()) or "exact"


def _after_edit(old: Result, new: Result) -> tuple[Kind, str]:
    """The numbers cannot be compared, but a failure is one on any model."""
    edited = "the model or its first input changed"
    if (new.failed and not old.failed) or (_wrong(new) and not _wrong(old)):
        return "newly failing", f"{_cause(new)} ({edited})"
    return "not comparable", f"{edited}; {label(old)} before, {label(new)} now"


def _after_failure(old: Result, new: Result) -> tuple[Kind, str] | None:
    if old.verdict == "known" and new.failed:
        if same := ", ".join(name for name in old.known if name in new.suspected):
            return "newly failing", f"looks like {same}, which the old run had too; {_cause(new)}"
        return "newly failing", f"was a known fault, now {_cause(new)}"
    if old.verdict == new.verdict == "known" and old.known == new.known:
        if old.examples and not (new.examples or new.unsteady):
            return "lost coverage", "a known fault, whose numbers are no longer compared"
        return _moved(old, new)
    if old.coverage and new.coverage and new.coverage.dropped_from(old.coverage):
        return _moved(old, new)
    if _wrong(new):
        return "still failing", _cause(new)
    if old.failure and old.verdict == "mismatch" and not _retried(old, new):
        return "not comparable", "the input that failed before was not tried again"
    return "newly fixed", f"was {_cause(old)}"


def _retried(old: Result, new: Result) -> bool:
    assert old.failure is not None
    return not {old.failure.draw, old.failure.first_draw}.isdisjoint(new.draws)


def _after_success(old: Result, new: Result) -> tuple[Kind, str] | None:
    if new.verdict == "fallback" and new.failed:
        return "lost coverage", f"now {_cause(new)}"
    if _wrong(new):
        fresh = old.examples and new.failure and not _retried(new, old)
        note = " (on an input that the old run did not try)" if fresh else ""
        return "newly failing", _cause(new) + note
    if old.verdict == "built" and new.verdict != "built":
        return "added", "was only built, and now runs"
    return _moved(old, new)


def _moved(old: Result, new: Result) -> tuple[Kind, str] | None:
    if old.coverage and new.coverage and old.coverage != new.coverage:
        kind: Kind = "lost coverage" if new.coverage.dropped_from(old.coverage) else "changed"
        return kind, f"{new.coverage}; before, {old.coverage}"
    before, after = (result.evidence and result.evidence.ran for result in (old, new))
    if before != after and before and after:
        return "changed", f"ran in {before}, now in {after}"
    if old.engines != new.engines and old.engines and new.engines:
        return "changed", f"ran in {old.engines} engines, now in {new.engines}"
    moved = drift(old.anchor, new.anchor) if old.anchor and new.anchor else None
    return ("drifted", moved) if moved else None


def _facts(machine: Machine) -> dict[str, str]:
    gpus = machine.gpus
    return {
        "GPU": ", ".join(sorted({gpu.name for gpu in gpus})) or "none",
        "driver": ", ".join(sorted({gpu.driver for gpu in gpus})) or "none",
        "parity": machine.parity,
        "platform": machine.platform,
    }


def _differences(old: Machine, new: Machine) -> Iterator[tuple[str, str, str]]:
    before, after = _facts(old), _facts(new)
    yield from ((key, before[key], after[key]) for key in before if before[key] != after[key])
    for role in sorted({*old.packages} & {*new.packages}):
        one, other = old.packages[role], new.packages[role]
        for name in sorted({*one, *other}):
            if one.get(name) != other.get(name):
                yield f"{name} ({role})", one.get(name, "absent"), other.get(name, "absent")


def drift(old: Baseline, new: Baseline) -> str | None:
    """What has moved by more than a rebuild explains, and how far. None if nothing has.

    Each run keeps a sketch of the item's outputs on one fixed input. Those are compared.
    """
    # The same kernels give the same numbers. Only a builder that has picked others may round anew.
    repicked = None not in (old.kernels, new.kernels) and old.kernels != new.kernels
    for name, before in old.outputs.items():
        after = new.outputs.get(name)
        if after is None or (before.shape, len(before.got)) != (after.shape, len(after.got)):
            return f"output {name!r} is gone or has another shape"
        summing = max(before.fp32_noise, after.fp32_noise)
        rebuilding = max(summing, before.rebuild_noise, after.rebuild_noise)
        if repicked:
            rebuilding = max(rebuilding, before.kernel_noise or 0.0)
        sides = [("the native result", before.native, after.native, summing)]
        if not (repicked and before.kernel_noise is None):  # positions may fall either way
            sides.append(("the target's result", before.got, after.got, rebuilding))
        for what, one, other, noise in sides:
            size = float(np.linalg.norm(decode(one))) or 1.0
            moved = float(np.linalg.norm(decode(one) - decode(other)))
            allowed = _APART * noise + (_STORAGE * size if noise else 0.0)
            if moved > allowed:
                return (
                    f"{what} for {name!r} moved by {moved / size:.2g} (relative L2); "
                    f"a rebuild explains {allowed / size:.2g}"
                )
    return None
