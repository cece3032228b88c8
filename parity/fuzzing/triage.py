"""Turning a failure into a finding: shrinking it, finding its cause, and writing its files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parity.checking.checker import Checker
from parity.documents.text import write_text
from parity.errors import ParityError
from parity.fuzzing.causes import Symptom, cause_of, inconclusive, symptom_of, traits
from parity.fuzzing.corpus import Corpus, Finding
from parity.fuzzing.random_graph import Feed, RandomGraph
from parity.fuzzing.shrinking import Candidates, shrink, simpler, smaller
from parity.reproducing.casefile import case_text
from parity.reproducing.fault import NoReproducerError
from parity.reproducing.writing import write_reproducer
from parity.results.result import Result

_UP_TO_BUILD = ("export", "convert", "build")


@dataclass
class Triage:
    """One process's means of handling failures."""

    checker: Checker
    corpus: Corpus
    check: Callable[[RandomGraph], Result]
    has_time: Callable[[], bool]

    def file(self, graph: RandomGraph, result: Result) -> tuple[Finding, bool]:
        """The finding that a failure belongs to, and whether it is a new one."""
        symptom, own = symptom_of(result), traits(graph)
        for finding in self.corpus.findings():
            alike = finding.stands and finding.symptom == symptom
            if alike and any(own.issuperset(pattern) for pattern in finding.patterns):
                return finding, False
        graph, result = self._shrunk(graph, result, symptom, _as_it_failed(result))
        graph, result = self._shrunk(graph, result, symptom, simpler)
        cause, pattern, new = cause_of(symptom, graph), tuple(sorted(traits(graph))), False

        def filed(old: Finding | None) -> Finding:
            nonlocal new
            if old and old.stands:
                return old.model_copy(update={"patterns": tuple({*old.patterns, pattern})})
            new, ops = True, "-".join(call.op for call in graph.calls[:3])
            return Finding(
                cause=cause,
                name=old.name if old else f"{symptom.culprit}-{symptom.stage}-{ops}-{cause}",
                symptom=symptom,
                specimen=graph,
                result=result,
                patterns=(pattern,),
            )

        finding = self.corpus.update(cause, filed)
        return (self.finish(finding) if new else finding), new

    def replay(self, finding: Finding) -> Finding | None:
        """Check a stored finding again. None if this run cannot tell whether it stands."""
        result = self.check(finding.specimen)
        noise = result.failed and inconclusive(finding.specimen, result)
        if result.failed and not noise and symptom_of(result) == finding.symptom:
            finding = self._changed(finding, result=result, stands=True)
            return finding if finding.finished else self.finish(finding)
        # Building compares no numbers, so it clears only an error on the way to the engine.
        refused = finding.result.verdict == "error" and finding.result.stage in _UP_TO_BUILD
        reached = result.verdict == "built" and refused
        if reached or (noise and not result.machine_failed) or result.verdict in ("pass", "known"):
            return self._changed(finding, stands=False)
        return None

    def finish(self, finding: Finding) -> Finding:
        """Shrink the sizes, and write the case, the script and the report."""
        graph, result = self._shrunk(finding.specimen, finding.result, finding.symptom, smaller)
        finished, folder = self.has_time(), self.corpus.folder / finding.name
        confirmed, note = None, ""
        try:
            confirmed = write_reproducer(self.checker, graph.item(), result, folder).confirmed
        except ParityError as error:
            note = error.reason if isinstance(error, NoReproducerError) else str(error)
            write_case(graph, folder / "case.parity.yaml")
        return self._changed(
            finding,
            specimen=graph,
            result=result,
            patterns=tuple({*finding.patterns, tuple(sorted(traits(graph)))}),
            finished=finished,
            confirmed=confirmed,
            note=note,
        )

    def _changed(self, finding: Finding, **fields: Any) -> Finding:
        def change(stored: Finding | None) -> Finding:
            stored = stored or finding  # another process may have added a pattern
            patterns = tuple(sorted({*stored.patterns, *fields.get("patterns", ())}))
            return stored.model_copy(update={**fields, "patterns": patterns})

        return self.corpus.update(finding.cause, change)

    def _shrunk(
        self, graph: RandomGraph, result: Result, symptom: Symptom, candidates: Candidates
    ) -> tuple[RandomGraph, Result]:
        def fails(candidate: RandomGraph) -> bool:
            nonlocal result
            if not self.has_time():
                return False
            found = self.check(candidate)
            if not found.failed or symptom_of(found) != symptom or inconclusive(candidate, found):
                return False
            result = found
            return True

        return shrink(graph, candidates, fails), result


def write_case(graph: RandomGraph, path: Path) -> None:
    """The case alone, limited to its route."""
    route = {"frameworks": graph.framework, "targets": graph.target}
    write_text(path, case_text(graph.case.changed(**route, precisions=graph.precision)))


def _as_it_failed(result: Result) -> Candidates:
    """Makes the shapes of the failing draw the example."""
    shapes = result.failure.shapes if result.failure else {}

    def candidates(graph: RandomGraph) -> list[RandomGraph]:
        pairs = graph.feeds.items()
        feeds = {n: Feed(shape=shapes.get(n, feed.shape), dtype=feed.dtype) for n, feed in pairs}
        return [graph.but(feeds=feeds)]

    return candidates
