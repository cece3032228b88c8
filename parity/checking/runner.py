"""Checking one item: all of its draws, its known faults, and the evidence of its precision."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parity.arrays import digest
from parity.case.conditions import Situation
from parity.case.item import Item
from parity.case.known import KnownFault, shipped_faults
from parity.case.samples import given_samples
from parity.case.settings import Settings
from parity.checking import recognising
from parity.checking.build import OnnxBuild
from parity.checking.drowning import never_clear
from parity.checking.execution import Run
from parity.checking.expected_failures import account_for
from parity.checking.locating.search import locate
from parity.checking.pipeline import Route
from parity.checking.precision import evidence_of
from parity.checking.verdict import verdict
from parity.environments.pool import Pool
from parity.environments.provision import Progress
from parity.environments.worker import WorkerError
from parity.errors import MachineError, UnsupportedError
from parity.models.base import Source, SourceModel
from parity.models.graph_model import GraphModel
from parity.names import UPSTREAM, Check
from parity.numerics.metrics import Metrics
from parity.numerics.tasks import Tally, missed
from parity.numerics.tolerances import tolerance
from parity.results.blocks import worst_blocks
from parity.results.cause import Cause
from parity.results.evidence import Evidence
from parity.results.location import Location
from parity.results.outcome import HangError, Outcome, StageError
from parity.results.result import Failure
from parity.sampling.draws import Draw, shrink, steer
from parity.targets.base import Target
from parity.targets.latency import Latency

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Checked:
    """One draw and its outcome."""

    draw: Draw
    key: str
    """Identifies the build."""
    outcome: Outcome
    faults: tuple[KnownFault, ...] = ()
    """The known faults that account for the outcome."""
    expected: tuple[KnownFault, ...] = ()
    """Those whose condition held."""
    run: Run | None = None
    """Kept after a failure only, since it holds the tensors."""

    @property
    def failed(self) -> bool:
        return self.outcome.failed and not self.faults

    @property
    def shows_precision(self) -> bool:
        """Whether its error says which precision ran, as that of a faulty kernel does not."""
        upstream = UPSTREAM if self.outcome.stage in UPSTREAM else frozenset()
        late = (fault for fault in self.faults if upstream.isdisjoint(fault.stage))
        return self.outcome.compared and all(fault.bound.needs_a_pass for fault in late)


class Runner:
    """The state of one item while it is checked."""

    def __init__(
        self,
        item: Item,
        settings: Settings,
        source: Source,
        target: Target,
        pool: Pool,
        folder: Path,
        step: Progress,
    ) -> None:
        self._item, self._case = item, item.case
        self._settings = settings
        self._source = source
        self._target = target
        self._step, self._place = step, ""
        self._runs = target.runtime.device is not None
        self._route = Route(item, settings, target, pool, folder)
        self._planner = self._route.planner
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
        self._capability = pool.gpu.capability if pool.gpu else None
        self._native_device: str | None = None
        self._models: dict[str, SourceModel] = {}
        self._builds = self._route.builds
        self._latency: Latency | None = None
        self._tally = Tally(item.case.metrics, item.case.folder, lambda: given_samples(item.case))

    def run(self) -> dict[str, Any]:
        """Check draws until one fails. Returns the fields of the result."""
        seen: list[_Checked] = []
        draws = self._source.draws(self._planner)
        for number, draw in enumerate(draws, 1):
            self._place = f", input {number:,} of {len(draws):,}"
            if (found := self._check(draw, first=not seen)) is None:
                continue
            seen.append(found)
            if found.failed:
                break
        self._place = ""
        if self._runs and self._planner.steered and not seen[-1].failed:
            self._steer(seen)
        covered = filter(None, (build.coverage for build in self._builds.values()))
        least = min(covered, key=lambda c: (c.engines > 0, -c.left_out), default=None)
        examples = sum(entry.outcome.compared for entry in seen)
        engines = 1 if examples and self._item.target == "tensorrt" else None
        fields = {
            "examples": examples,
            "draws": [str(entry.draw) for entry in seen],
            "inputs_hash": digest([*self._hashes]),
            "anchor_hash": next(iter(self._hashes)),
            "anchor": seen[0].outcome.baseline,
            "tolerance": tolerance(self._item.precision, *self._route.overrides),
            "overridden_in": self._route.overridden_in,
            "checks": seen[0].outcome.checks,
            "blocks": worst_blocks(entry.outcome.blocks for entry in seen),
            "scores": self._tally.scores,
            "latency": self._latency,
            "builds": len(self._builds),
            "engines": least.engines if least else engines,
            "coverage": least,
            "native_device": self._native_device,
        }
        evidence = None
        if not seen[-1].failed and (
            unmet := self._drowned(seen) or self._unmet(seen) or self._missed(seen)
        ):
            seen.append(unmet)
        elif not seen[-1].failed:
            evidence, fallback = self._evidence(seen)
            seen += [fallback] if fallback else []
        return fields | {"evidence": evidence} | self._verdict(seen)

    def close(self) -> None:
        """Free the engines."""
        for build in self._builds.values():
            build.close()

    def keep(self, folder: Path) -> None:
        """Copy each saved model and ONNX file, with the engine that was built from it."""
        for index, (key, model) in enumerate(self._models.items()):
            build, place = self._builds.get(key), folder / str(index)
            for source in (model.folder, build and build.folder):
                if source and source.exists():
                    shutil.copytree(source, place, dirs_exist_ok=True)
            if isinstance(model, GraphModel) and place.exists():
                with suppress(StageError, WorkerError, UnsupportedError):  # the result tells why
                    model.in_framework.save(place)

    def _check(
        self, draw: Draw, *, first: bool = False, shrinking: bool = False
    ) -> _Checked | None:
        """Run one draw and judge it. None if it would only repeat an earlier one."""
        model = self._source.model(self._planner, draw)
        key = self._route.key(model, draw)
        if key in self._models and not self._runs and not shrinking:
            return None
        self._models[key] = model
        run = self._route.run(model, draw)
        inputs = run.comparator.inputs
        if not shrinking:
            identity = digest(key, model.weights_hash, inputs)
            if identity in self._hashes:
                return None
            self._hashes[identity] = None
        if first:  # the later draws need no build, and are quick beside it
            run = replace(run, first=True, checks=self._self_checks(), announce=self._announce)

        self._announce(f"{'checking' if self._runs else 'building for'} {draw}")
        try:
            outcome = verdict(run.execute())
        except HangError as error:
            return _Checked(draw, key, error.outcome)
        _LOG.info("%s: %s, with %.0f%% of the tolerance", draw, outcome.verdict, 100 * outcome.used)
        if outcome.compared and not shrinking:
            self._tally.add(inputs, run.got, run.native)
        if self._settings.watch and not shrinking and not self._target.predicts:
            self._settings.watch(self._item.route, run, outcome.failed)
        if first and run.got and self._case.latency:
            self._announce("timing the engine")
            with suppress(StageError), run.alone():  # without a time, the verdict stands
                self._latency = run.build.latency(run.comparator)
        if first and run.native:
            self._native_device = model.device()
        if self._case.model and _is_empty(run, outcome):  # other inputs may give detections
            outcome = replace(outcome, verdict="unsupported")
        if outcome.verdict == "pass" and not shrinking:
            shapes = digest([value.shape for value in inputs.values()])
            self._natives.setdefault(shapes, []).append(digest(run.native))

        now = self._situation(draw, key)
        triggered = (fault for fault in self._known if fault.triggered(now))
        expected = tuple(f for f in triggered if not recognising.lacks_its_node(f, run))
        outcome, faults = account_for(run, outcome, expected, now.graph)
        kept = run if outcome.failed and not faults else None
        return _Checked(draw, key, outcome, faults, expected, kept)

    def _announce(self, what: str) -> None:
        self._step(
            f"{self._item.route}{', predicted' * self._target.predicts}{self._place}: {what}"
        )

    def _self_checks(self) -> Sequence[Check]:
        stated = (self._case.checks, self._settings.config.checks, self._settings.profile.checks)
        return next(listed for listed in stated if listed is not None)

    def _situation(self, draw: Draw, key: str) -> Situation:
        item, coverage = self._item, self._builds[key].coverage if key in self._builds else None
        return Situation(
            item.framework,
            item.target,
            item.precision,
            item.variant,
            self._versions,
            self._case.resolve(draw.binding),
            draw.binding,
            self._capability,
            outside=bool(coverage and coverage.outside),
            opset=self._planner.opset(draw.binding) or item.default_opset,
            dynamic=bool(self._planner.opened),
            case=item.case_id,
        )

    def _steer(self, seen: list[_Checked]) -> None:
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

    def _drowned(self, seen: list[_Checked]) -> _Checked | None:
        passed = [entry for entry in seen if entry.outcome.verdict == "pass"]
        outcome = never_clear([entry.outcome for entry in passed])
        return _Checked(passed[0].draw, passed[0].key, outcome) if outcome else None

    def _missed(self, seen: list[_Checked]) -> _Checked | None:
        """Every input has passed, so it is the precision that costs too much."""
        if not (words := missed(self._tally.scores)):
            return None
        outcome = Outcome("mismatch", "convert", Cause(kind="metric", detail=words))
        return _Checked(seen[0].draw, seen[0].key, outcome)

    def _unmet(self, seen: list[_Checked]) -> _Checked | None:
        """The failure of a build that a framework did not give to TensorRT as the case expects."""
        for entry in seen:
            build = self._builds.get(entry.key)
            if build is None or not entry.outcome.compared or not self._target.spec.inside:
                continue
            if build.coverage is None:  # then `_evidence` fails on the same inspection
                return None
            if unmet := self._item.expectation.unmet(build.coverage):
                cause = Cause(kind="coverage", detail=unmet)
                return _Checked(entry.draw, entry.key, Outcome("fallback", "convert", cause))
        return None

    def _evidence(self, seen: list[_Checked]) -> tuple[Evidence | None, _Checked | None]:
        """The weakest evidence of any build, and the failure that it amounts to, if any."""
        asked, weakest, accounted = self._item.precision, None, None
        for key, build in self._builds.items():
            own = [entry for entry in seen if entry.key == key and entry.shows_precision]
            if not own:
                continue
            try:
                evidence = evidence_of(build, [entry.outcome for entry in own])
            except StageError as error:
                return None, _Checked(own[0].draw, key, error.outcome)
            if other := evidence.fallback(asked):
                outcome = Outcome("fallback", "engine", Cause(kind="other precision", detail=other))
                faults = tuple(fault for fault in own[0].expected if fault.covers(outcome))
                found = evidence, _Checked(own[0].draw, key, outcome, faults[:1])
                if not faults:
                    return found
                accounted = accounted or found  # it must not hide another build's
            weakest = max(weakest or evidence, evidence, key=lambda e: _DOUBT.index(e.kind))
        return accounted or (weakest, None)

    def _shrunk(self, failing: _Checked) -> _Checked:
        cap = len(self._models) + self._planner.spare_builds
        smallest = failing

        def fails(draw: Draw) -> bool:
            nonlocal smallest
            if not (self._source.has(draw) and self._planner.possible(draw.binding)):
                return False
            if len(self._models) >= cap and self._planner.key(draw.binding) not in self._models:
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

    def _verdict(self, seen: list[_Checked]) -> dict[str, Any]:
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
        unseen = [name for name in dict.fromkeys(reached) if name not in shown]
        fields: dict[str, Any] = {"metrics": metrics, "known": shown, "dormant": unseen}
        last = seen[-1]
        now = self._situation(last.draw, last.key)
        declared = [fault for fault in self._known if fault.when.holds_for_route(now)]
        fields["possible"] = [f.id for f in declared if f.id not in shown]
        fields["unsteady"] = [
            f.id for f in declared if f.id in shown and (f.bound.race or not f.bound.steady)
        ]

        accounted = next((entry for entry in seen if entry.faults), None)
        reason = self._case.fallback_reason(
            self._item.precision, self._item.variant, self._item.target
        )
        of_precision = last.outcome.cause and last.outcome.cause.kind == "other precision"
        allowed = bool(of_precision) and reason is not None
        if last.failed and not (allowed and accounted):
            smallest = self._shrunk(last)
            outcome, failure = smallest.outcome, self._failure(smallest, last.draw)
            suspected, message = self._recognised(smallest, failure.location)
            return fields | {
                "verdict": outcome.verdict,
                "stage": outcome.stage,
                "cause": outcome.cause,
                "message": f"{message}\nallowed: {reason}" if allowed else message,
                "suspected": suspected,
                "allowed": allowed,
                "failure": failure,
            }
        if accounted:
            reasons = [f"{fault.id}: {fault.reason}" for fault in accounted.faults]
            return fields | {
                "verdict": "known",
                "stage": accounted.outcome.stage,
                "cause": accounted.outcome.cause,
                "message": "\n".join([*reasons, accounted.outcome.message]),
                "failure": self._failure(accounted, accounted.draw),
            }
        lacking = [
            entry.outcome.message for entry in seen if entry.outcome.verdict == "unsupported"
        ]
        if len(lacking) == len(seen) and (cause := seen[0].outcome.cause):
            return fields | {"verdict": "error", "cause": cause, "message": str(cause)}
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

    def _recognised(self, failing: _Checked, location: Location | None) -> tuple[list[str], str]:
        """The known faults that a failure looks like, and its message with those above any log."""
        now, outcome = self._situation(failing.draw, failing.key), failing.outcome
        outcome = recognising.with_repeatability(outcome, failing.run)
        if self._case.model:
            faults = recognising.in_saved_model(now, outcome, failing.run, location)
        else:
            faults = recognising.in_case(now, outcome)
        headline, *rest = outcome.message.split("\n")
        lines = [headline, *recognising.hints(faults, now), *rest]
        return [fault.id for fault in faults], "\n".join(lines)

    def _failure(self, smallest: _Checked, first: Draw) -> Failure:
        graph = self._case.resolve(smallest.draw.binding)
        return Failure(
            draw=str(smallest.draw),
            shapes={name: graph.tensors[name].shape for name in self._case.inputs},
            first_draw=str(first),
            departure=smallest.outcome.mismatch,
            picture=smallest.outcome.picture,
            location=self._location(smallest),
        )

    def _location(self, failing: _Checked) -> Location | None:
        outcome, run, build = failing.outcome, failing.run, self._builds.get(failing.key)
        after_export = outcome.verdict == "mismatch" and outcome.stage in ("convert", "engine")
        if outcome.cause and outcome.cause.kind in ("block differs", "exposing hides"):
            return None  # the search compares outputs, and those agree
        if not (self._settings.locate and after_export and run and isinstance(build, OnnxBuild)):
            return None
        return locate(build, run.comparator, run.native, outcome, self._step)


_DOUBT = ("not applicable", "observed", "inferred", "unknown")


def _is_empty(run: Run, outcome: Outcome) -> bool:
    """Whether the only thing wrong is that there were no values to compare."""
    undecided = outcome.cause is not None and outcome.cause.kind == "nothing to compare"
    return undecided and not run.error and not any(value.size for value in run.native.values())


def _kind(outcome: Outcome) -> tuple[object, ...]:
    return outcome.verdict, outcome.stage, outcome.mismatch and outcome.mismatch.kind
