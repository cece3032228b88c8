"""Checking one item: all of its draws, its known faults, and the evidence of its precision."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parity.arrays import digest
from parity.checking.anchor import Anchor
from parity.checking.build import Build
from parity.checking.case import Check
from parity.checking.conditions import Situation
from parity.checking.draws import Draw, shrink, steer
from parity.checking.evidence import Evidence, weigh
from parity.checking.excuses import excuse
from parity.checking.items import Item
from parity.checking.known import KnownFault, shipped_faults
from parity.checking.links import Links
from parity.checking.locating.findings import Location
from parity.checking.locating.search import locate
from parity.checking.outcome import HangError, Outcome, StageError
from parity.checking.planner import Planner
from parity.checking.result import Failure
from parity.checking.route import Route
from parity.checking.settings import Settings
from parity.checking.subject import Source, Subject
from parity.environments.pool import Pool
from parity.environments.provision import Progress
from parity.errors import MachineError
from parity.names import INSIDE
from parity.numerics.metrics import Metrics
from parity.numerics.tolerances import tolerance
from parity.targets.base import Target
from parity.targets.embedded import EmbeddedTarget


@dataclass(frozen=True)
class _Seen:
    draw: Draw
    key: str
    """Identifies the build."""
    outcome: Outcome
    faults: tuple[KnownFault, ...] = ()
    """The known faults that excuse the outcome."""
    expected: tuple[KnownFault, ...] = ()
    chain: Links[Any] | None = None
    """Kept after a failure only, since it holds the tensors."""

    @property
    def failed(self) -> bool:
        return self.outcome.failed and not self.faults

    @property
    def telling(self) -> bool:
        """Whether its error says which precision ran, as that of a faulty kernel does not."""
        late = (fault for fault in self.faults if {*fault.stage} <= {"convert", "engine"})
        return self.outcome.compared and all(fault.bound.precision for fault in late)


class Trial:
    """The state of one item while it is checked."""

    def __init__(
        self,
        item: Item,
        settings: Settings,
        source: Source,
        target: Target | EmbeddedTarget,
        pool: Pool,
        folder: Path,
        step: Progress,
    ) -> None:
        self._item, self._case = item, item.case
        self._settings = settings
        self._source = source
        self._target = target
        self._step = step
        self._runs = target.runtime.device is not None
        self._planner = Planner(item, settings)
        self._overrides = (settings.config.tolerances, item.case.tolerances)
        self._route = Route(item, self._planner, target, pool, folder, self._overrides)
        # A user's model that meets one of the shipped faults is wrong all the same.
        shipped = () if item.case.model else shipped_faults()
        known = (*item.case.known_faults, *settings.config.known_faults, *shipped)
        self._versions = {**source.versions, **target.versions}
        ops = {node.op.op for node in item.case.flat.nodes}
        self._known = [
            fault
            for fault in (known if settings.known_faults else ())
            if fault.when.may_hold(ops) and fault.stands_in(self._versions)
        ]
        self._hashes: dict[str, None] = {}
        self._natives: dict[str, list[str]] = {}
        """A hash of each native result, by the inputs' shapes."""
        self._checked: list[Check] = []
        self._capability = pool.gpu.capability if pool.gpu else None
        self._native_device: str | None = None
        self._anchor: Anchor | None = None
        self.subjects: dict[str, Subject] = {}
        self.builds = self._route.builds

    def run(self) -> dict[str, Any]:
        """Check draws until one fails. Returns the fields of the result."""
        seen: list[_Seen] = []
        for draw in self._source.draws(self._planner):
            if (found := self._check(draw, first=not seen)) is None:
                continue
            seen.append(found)
            if found.failed:
                break
        if self._runs and self._planner.steered and not seen[-1].failed:
            self._steer(seen)
        covered = filter(None, (build.coverage for build in self.builds.values()))
        least = min(covered, key=lambda c: (c.engines > 0, -c.left_out), default=None)
        examples = sum(entry.outcome.compared for entry in seen)
        engines = 1 if examples and self._item.target == "tensorrt" else None
        fields = {
            "examples": examples,
            "draws": [str(entry.draw) for entry in seen],
            "inputs_hash": digest([*self._hashes]),
            "anchor_hash": next(iter(self._hashes)),
            "anchor": self._anchor,
            "tolerance": tolerance(self._item.precision, *self._overrides),
            "checks": tuple(self._checked),
            "builds": len(self.builds),
            "engines": least.engines if least else engines,
            "coverage": least,
            "native_device": self._native_device,
        }
        evidence = None
        if not seen[-1].failed and (unmet := self._unmet(seen)):
            seen.append(unmet)
        elif not seen[-1].failed:
            evidence, fallback = self._evidence(seen)
            seen += [fallback] if fallback else []
        return fields | {"evidence": evidence} | self._verdict(seen)

    def close(self) -> None:
        """Free the engines."""
        for build in self.builds.values():
            build.close()

    def _check(self, draw: Draw, *, first: bool = False, shrinking: bool = False) -> _Seen | None:
        """Put one draw down the chain. None if it would only repeat an earlier one."""
        item, key = self._item, self._planner.key(draw.binding)
        if key in self.subjects and not self._runs and not shrinking:
            return None
        subject = self.subjects[key] = self._source.subject(self._planner, draw)
        feeds = subject.feeds(draw)
        if not shrinking:
            inputs = digest(key, subject.weights_hash, feeds)
            if inputs in self._hashes:
                return None
            self._hashes[inputs] = None
        checks = (self._case.checks, self._settings.config.checks, self._settings.profile.checks)
        wanted = next(listed for listed in checks if listed is not None) if first else ()

        def step(what: str) -> None:
            if first:  # the later draws need no build, and are quick beside it
                self._step(f"{item.route}: {what}")

        chain = self._route.chain(key, subject, draw, feeds, wanted, anchored=first, step=step)
        self._step(f"{item.route}: {'checking' if self._runs else 'building for'} {draw}")
        try:
            outcome = chain.walk() if self._runs else chain.build_only()
        except HangError as error:
            return _Seen(draw, key, Outcome("error", error.stage, str(error)))
        if first and "native" in vars(chain):
            self._native_device = subject.device()
        if outcome.verdict == "pass" and not shrinking:
            shapes = digest([value.shape for value in feeds.values()])
            self._natives.setdefault(shapes, []).append(digest(chain.native))
        coverage = self.builds[key].coverage if key in self.builds else None
        route = (item.framework, item.target, item.precision, item.variant)
        versions = self._versions
        graph, outside = self._case.resolve(draw.binding), bool(coverage and coverage.outside)
        export = self._planner.opset(draw.binding), bool(self._planner.opened)
        now = Situation(*route, versions, graph, draw.binding, self._capability, outside, *export)
        expected = tuple(fault for fault in self._known if fault.triggered(now))
        outcome, faults = excuse(chain, outcome, expected, graph, runs=self._runs)
        if first:
            self._checked, self._anchor = chain.checked, chain.anchor
        return _Seen(
            draw, key, outcome, faults, expected, chain if outcome.failed and not faults else None
        )

    def _steer(self, seen: list[_Seen]) -> None:
        """Look for the sizes that use the most tolerance, in the build that has used the most."""
        passed = (entry for entry in seen if entry.outcome.compared)
        start = max(passed, key=lambda entry: entry.outcome.used, default=None)
        if start is None:
            return

        def used(sizes: Draw) -> float:
            draw = Draw({**start.draw.binding, **sizes.binding}, sizes.seed)
            wanted = not seen[-1].failed and self._source.has(draw)
            if not (wanted and self._planner.possible(draw.binding)):
                return 0.0
            if self._planner.key(draw.binding) != start.key or not (found := self._check(draw)):
                return 0.0
            seen.append(found)
            return found.outcome.used

        opened = {name: self._case.vary[name] for name in self._planner.opened}
        steer(opened, self._planner.steered, seed=self._planner.seed, used=used)

    def _unmet(self, seen: list[_Seen]) -> _Seen | None:
        """The failure of a build that a framework did not give to TensorRT as the case expects."""
        for entry in seen:
            build = self.builds.get(entry.key)
            if build is None or not entry.outcome.compared or self._item.target not in INSIDE:
                continue
            if build.coverage is None:  # then `_evidence` fails on the same inspection
                return None
            if cause := self._item.expectation.unmet(build.coverage):
                return _Seen(entry.draw, entry.key, Outcome("fallback", "convert", cause))
        return None

    def _evidence(self, seen: list[_Seen]) -> tuple[Evidence | None, _Seen | None]:
        """The weakest evidence of any build, and the failure that it amounts to, if any."""
        asked, weakest, excused = self._item.precision, None, None
        for key, build in self.builds.items():
            own = [entry for entry in seen if entry.key == key and entry.telling]
            if not own:
                continue
            sizes = [e.outcome.noise_ratio for e in own if e.outcome.noise_ratio is not None]
            try:
                layers = build.inspection.layers
            except StageError as error:
                return None, _Seen(own[0].draw, key, Outcome("error", error.stage, str(error)))
            unsaid = (
                self._item.target == "onnxruntime" and isinstance(build, Build) and build.as_it_is
            )
            evidence = weigh(
                asked,
                layers,
                () if unsaid else build.arithmetic,  # there only the export is being checked
                noise_ratio=max(sizes, default=None),
                may_use_tf32=self._target.ignores_tf32_flag,
            )
            coarser = next(filter(None, (entry.outcome.resembles for entry in own)), None)
            if coarser and evidence.ran in (asked, None) and coarser != evidence.ran:
                evidence = evidence.model_copy(update={"kind": "inferred", "ran": coarser})
            if cause := evidence.fallback(asked):
                outcome = Outcome("fallback", "engine", cause)
                faults = tuple(fault for fault in own[0].expected if fault.covers(outcome))
                found = evidence, _Seen(own[0].draw, key, outcome, faults[:1])
                if not faults:
                    return found
                excused = excused or found  # it must not hide another build's
            weakest = max(weakest or evidence, evidence, key=lambda e: _DOUBT.index(e.kind))
        return excused or (weakest, None)

    def _shrunk(self, failing: _Seen) -> _Seen:
        cap = len(self.subjects) + self._planner.spare_builds
        smallest = failing

        def fails(draw: Draw) -> bool:
            nonlocal smallest
            if not (self._source.has(draw) and self._planner.possible(draw.binding)):
                return False
            if len(self.subjects) >= cap and self._planner.key(draw.binding) not in self.subjects:
                return False
            found = self._check(draw, shrinking=True)
            if found is None or not found.failed or _kind(found.outcome) != _kind(failing.outcome):
                return False
            smallest = found
            return True

        # A crash or a hang is too dear to repeat.
        if self._settings.draw is None and failing.outcome.verdict == "mismatch":
            with suppress(MachineError):  # the mismatch stands, at the smallest draw so far
                shrink(failing.draw, self._case.vary, fails)
        return smallest

    def _verdict(self, seen: list[_Seen]) -> dict[str, Any]:
        shown = list(dict.fromkeys(fault.id for entry in seen for fault in entry.faults))
        metrics: dict[str, Metrics] = {}
        for entry in seen:
            for name, own in entry.outcome.metrics.items():
                metrics[name] = metrics.get(name, own).worst(own)
        passed = (e for e in seen if e.outcome.verdict in ("pass", "built"))
        reached = (
            fault.id
            for entry in passed
            for fault in entry.expected
            if not fault.sometimes
            if entry.outcome.compared or fault.stage == ("build",)
        )
        dormant = [name for name in dict.fromkeys(reached) if name not in shown]
        fields: dict[str, Any] = {"metrics": metrics, "known": shown, "dormant": dormant}

        last = seen[-1]
        excused = next((entry for entry in seen if entry.faults), None)
        reason = self._case.fallback_reason(
            self._item.precision, self._item.variant, self._item.target
        )
        of_precision = (last.outcome.verdict, last.outcome.stage) == ("fallback", "engine")
        allowed = of_precision and reason is not None
        if last.failed and not (allowed and excused):
            smallest = self._shrunk(last)
            outcome = smallest.outcome
            return fields | {
                "verdict": outcome.verdict,
                "stage": outcome.stage,
                "message": f"{outcome.message}\nallowed: {reason}" if allowed else outcome.message,
                "allowed": allowed,
                "failure": self._failure(smallest, last.draw),
            }
        if excused:
            reasons = [f"{fault.id}: {fault.reason}" for fault in excused.faults]
            return fields | {
                "verdict": "known",
                "stage": excused.outcome.stage,
                "message": "\n".join([*reasons, excused.outcome.message]),
                "failure": self._failure(excused, excused.draw),
            }
        lacking = [
            entry.outcome.message for entry in seen if entry.outcome.verdict == "unsupported"
        ]
        if len(lacking) == len(seen):
            return fields | {"verdict": "unsupported", "message": lacking[0]}
        if not self._runs:
            return fields | {"verdict": "built", "message": "built, but there is no GPU to run it"}
        notes = [entry.outcome.message for entry in seen if entry.outcome.verdict == "pass"]
        repeated = [hashes for hashes in self._natives.values() if len(hashes) > 1]
        if repeated and all(len(set(hashes)) == 1 for hashes in repeated):
            notes.append("the model gave the same outputs for other inputs, so this shows little")
        notes += [f"{len(lacking)} draws were left out: {lacking[0]}"] if lacking else []
        return fields | {
            "verdict": "pass",
            "message": "\n".join(filter(None, dict.fromkeys(notes))),
        }

    def _failure(self, smallest: _Seen, first: Draw) -> Failure:
        graph = self._case.resolve(smallest.draw.binding)
        return Failure(
            draw=str(smallest.draw),
            shapes={name: graph.tensors[name].shape for name in self._case.inputs},
            first_draw=str(first),
            departure=smallest.outcome.departure,
            picture=smallest.outcome.picture,
            location=self._location(smallest),
        )

    def _location(self, failing: _Seen) -> Location | None:
        outcome, chain, build = failing.outcome, failing.chain, self.builds.get(failing.key)
        after_export = outcome.verdict == "mismatch" and outcome.stage in ("convert", "engine")
        if not (self._settings.locate and after_export and chain and isinstance(build, Build)):
            return None
        return locate(build, chain.gates, chain.native, outcome, self._step)


_DOUBT = ("not applicable", "observed", "inferred", "unknown")


def _kind(outcome: Outcome) -> tuple[object, ...]:
    return outcome.verdict, outcome.stage, outcome.departure and outcome.departure.kind
