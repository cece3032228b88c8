"""One process of a campaign: it draws graphs, checks them, and hands failures to triage.

One batch in five looks for the graphs that come nearest to their tolerance. A graph whose exact
result is not finite is dropped. Graphs that hold a finding's ops and attributes are mostly skipped,
in proportion to how often they fail.
"""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parity.arrays import digest
from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.errors import SetupError
from parity.fuzzing.causes import inconclusive, traits
from parity.fuzzing.corpus import Corpus, Finding
from parity.fuzzing.graphs import Space, random_graphs
from parity.fuzzing.random_graph import RandomGraph
from parity.fuzzing.triage import Triage
from parity.names import UPSTREAM
from parity.precisions import Precision
from parity.results.result import Result
from parity.sampling.exploring import Enough, explore

_BATCH = 600
_STEERED_BATCH = 30
_TURN_SECONDS = 15.0
_STEER_EVERY = 5  # climbing makes graphs that are alike, so most batches do without
_PROMISING = 0.5
_RESTART_AFTER = 1500  # checks; TensorFlow keeps some memory of every graph that it traces
_TRIED_ANYWAY = 0.03


@dataclass(frozen=True)
class Options:
    """What the processes of one campaign share."""

    settings: Settings
    corpus: Path
    frameworks: Sequence[str]
    targets: Mapping[str, str]
    """Each with its runtime's package."""
    precisions: Sequence[Precision]
    ops: Sequence[str]
    nonfinite: bool
    run: str
    processes: int


@dataclass
class Update:
    """What a process has done since it last told."""

    counts: Counter[str] = field(default_factory=Counter)
    hits: Counter[str] = field(default_factory=Counter)
    """How often each cause showed."""
    known: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    """Those that it has made, or checked again."""
    met: list[Finding] = field(default_factory=list)
    """The stored ones that a drawn graph has shown."""
    checking: RandomGraph | None = None


@dataclass
class Fuzzer:
    """Works until ``has_time`` says no, and tells its update before each check."""

    options: Options
    checker: Checker
    has_time: Callable[[], bool]
    tell: Callable[[Update], None]

    def __post_init__(self) -> None:
        self._corpus = Corpus(self.options.corpus)
        self._triage = Triage(self.checker, self._corpus, self._check, self.has_time)
        self._update = Update()
        self._seen: set[str] = set()
        self._checks = 0
        self._random = random.Random(self.options.settings.seed)
        self._met: Counter[tuple[str, ...]] = Counter()
        self._failed: Counter[tuple[str, ...]] = Counter()

    def replay(self, findings: Sequence[Finding]) -> None:
        """See whether stored findings still stand."""
        for finding in findings:
            if self.has_time() and (found := self._triage.replay(finding)):
                self._update.findings.append(found)
                self._update.hits[found.cause] += found.stands
        self._flush()

    def fuzz(self, frameworks: Sequence[str], seed: int) -> None:
        """Give these frameworks equal time."""
        spent, batch = dict.fromkeys(frameworks, 0.0), 0
        while self.has_time():
            framework, started = min(spent, key=spent.__getitem__), time.monotonic()
            batch += 1
            self._batch(framework, int(digest(seed, batch), 16), batch % _STEER_EVERY == 0)
            spent[framework] += time.monotonic() - started
        self._flush()

    def _batch(self, framework: str, seed: int, steered: bool) -> None:
        options, ends = self.options, time.monotonic() + _TURN_SECONDS
        seeds = [graph for _, graph in self._corpus.seeds() if graph.framework == framework]
        space = Space(framework, options.precisions, options.ops, options.nonfinite, seeds)
        latest: set[object] = set()

        def visit(graph: RandomGraph | None) -> float | None:
            if not self.has_time() or time.monotonic() > ends:
                raise Enough
            if graph is None or graph.key in self._seen:
                return None
            # Hypothesis follows each new example with several mutations, which find little here.
            marks = {graph.feeds["x"], tuple(call.op for call in graph.calls)}
            mutation = not marks.isdisjoint(latest)
            latest.clear()
            latest.update(marks)
            if mutation and not steered:
                return None
            self._seen.add(graph.key)
            used = self._try(graph)
            self.checker.forget()
            return used if steered else None

        explore(
            random_graphs(space), visit, examples=_STEERED_BATCH if steered else _BATCH, seed=seed
        )
        if self._checks > _RESTART_AFTER:
            self._checks = 0
            self.checker.pool.close()  # each starts again when it is next needed

    def _try(self, drawn: RandomGraph) -> float:
        """Check a graph on each target. Returns the largest share of a tolerance that it used."""
        counts, used, checked = Counter[str](), 0.0, False
        for target, package in self.options.targets.items():
            precision = "fp32" if target == "onnxruntime" else drawn.precision
            graph = drawn.but(target=target, precision=precision)
            if target != "onnxruntime" and precision not in self.options.precisions:
                continue
            patterns = self._patterns(graph, package)
            if self._random.random() < max(map(self._repeat_chance, patterns), default=0.0):
                counts["left out, since they hold a finding"] += 1
                continue
            result, checked = self._check(graph), True
            counts[f"{target} comparisons"] += result.examples
            self._met.update(patterns)
            self._update.known.update(result.known)
            if result.verdict == "pass":
                used = max(used, *(metrics.used for metrics in result.metrics.values()))
            elif result.failed and (reason := inconclusive(graph, result)):
                counts[reason] += 1
            elif result.failed:
                finding, new = self._triage.file(graph, result)
                self._failed.update(set(patterns).intersection(finding.patterns))
                self._update.hits[finding.cause] += 1
                (self._update.findings if new else self._update.met).append(finding)
            elif result.verdict in ("unsupported", "built"):
                counts[result.verdict] += 1
            refused = result.verdict == "unsupported" and target == "onnxruntime"
            if refused or result.stage in UPSTREAM:
                break
        self._update.counts += counts + Counter(graphs=int(checked))
        if used > _PROMISING:
            self._corpus.offer(used, drawn)
        return used

    def _patterns(self, graph: RandomGraph, package: str) -> list[tuple[str, ...]]:
        """Those of the standing findings on its route that this graph holds."""
        own = traits(graph)
        return [
            pattern
            for finding in self._corpus.findings()
            if finding.stands and finding.symptom.culprit in (graph.framework, package)
            for pattern in finding.patterns
            if own.issuperset(pattern)
        ]

    def _repeat_chance(self, pattern: tuple[str, ...]) -> float:
        """The chance that a graph with this pattern would only show its finding again."""
        return min((self._failed[pattern] + 1) / (self._met[pattern] + 1.25), 1 - _TRIED_ANYWAY)

    def _check(self, graph: RandomGraph) -> Result:
        self._update.checking = graph
        self._flush()
        self._checks += 1
        result = self.checker.check(graph.item())
        if result.setup_failed:
            raise SetupError(result.message)
        return result

    def _flush(self) -> None:
        self.tell(self._update)
        self._update = Update()
