"""Running several fuzzers for a time, and gathering what they find."""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from parity.arrays import digest
from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.environments.machine import cores, fitting_memory, free_memory
from parity.environments.provision import Progress
from parity.environments.scratch import remove_scratch
from parity.errors import InputError, ParityError, UnavailableError, UnsupportedError, unknown
from parity.fuzzing.corpus import Corpus, Finding
from parity.fuzzing.fuzzer import Fuzzer, Options, Update
from parity.fuzzing.random_graph import RandomGraph
from parity.fuzzing.triage import write_case
from parity.graph.ops import OPS
from parity.precisions import CONVERTIBLE, Precision
from parity.registry import FRAMEWORKS, ONNX_TARGETS, TARGETS, defaults
from parity.reports.logs import LOGGER, log_to_terminal
from parity.reports.record import Machine, Record

_LONGEST_CALL = 120.0
_BYTES_EACH = 3 << 30
_MOST_CRASHES = 10
_TELL_EVERY = 30.0


@dataclass
class Campaign:
    """What a run of the fuzzer has done."""

    corpus: Path
    machine: Machine
    seed: int
    processes: int
    seconds: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)
    hits: Counter[str] = field(default_factory=Counter)
    known: Counter[str] = field(default_factory=Counter)
    found: dict[str, Finding] = field(default_factory=dict)
    """By cause; with the stored ones that were checked again, whether or not they stand."""
    first_seen: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    interrupted: bool = False

    @property
    def findings(self) -> list[Finding]:
        """Those that showed in this run, by name."""
        return sorted((f for f in self.found.values() if f.stands), key=lambda f: f.name)

    @property
    def checked(self) -> bool:
        """Whether any graph got as far as a target."""
        return any(name.endswith(("comparisons", "built")) for name in self.counts)

    @property
    def record(self) -> Record:
        """One result for each finding."""
        results = (
            finding.result.model_copy(
                update={"case": f"fuzz/{finding.name}", "description": str(finding.specimen)}
            )
            for finding in self.findings
        )
        stated = {"seed": self.seed, "partial": self.interrupted, "problems": self.problems}
        return Record.of(results, self.machine, seconds=self.seconds, profile="fuzz", **stated)


def fuzz(
    settings: Settings | None = None,
    *,
    seconds: float = 60.0,
    corpus: Path | str = ".parity/fuzz",
    processes: int | None = None,
    ops: Sequence[str] = (),
    nonfinite: bool = False,
    progress: Progress = lambda _: None,
) -> Campaign:
    """Check random graphs on the routes that the settings select. docs/fuzzing.md says how.

    The time counts from when the environments are ready.
    """
    if not seconds > 0 or (processes is not None and processes < 1):
        raise InputError("the seconds and the number of processes should be above 0")
    for op in set(ops).difference(OPS):
        raise InputError(unknown("op", op, OPS))
    settings = settings or Settings()
    config = settings.config
    config = config.model_copy(update={"timeout": min(config.timeout, _LONGEST_CALL)})
    settings = replace(settings, config=config, examples=0, draw=None, locate=False, cache=False)
    stored = Corpus(Path(corpus))
    earlier, _ = stored.findings(), stored.seeds()  # a damaged corpus is refused here
    run = uuid.uuid4().hex
    processes = processes or fitting_memory(cores(), _BYTES_EACH, free_memory())
    try:
        with Checker(settings, run=run, processes=processes) as checker:
            routes = _routes(checker, progress)
            options = Options(settings, stored.folder, *routes, ops, nonfinite, run, processes)
            campaign = Campaign(
                stored.folder, Machine.here(checker.versions), settings.seed, processes
            )
            checker.pool.close()
            _Processes(options, campaign, progress, seconds).run(_on_route(earlier, options))
    finally:
        remove_scratch(run)
    return campaign


def _routes(
    checker: Checker, progress: Progress
) -> tuple[Sequence[str], dict[str, str], list[Precision]]:
    """Start each environment once. A target that nobody asked for may be missing."""
    chosen, config = checker.settings.selection, checker.settings.config
    frameworks = list(dict.fromkeys(chosen.frameworks or config.frameworks or defaults(FRAMEWORKS)))
    for kind, names, valid in (
        ("framework", chosen.frameworks, FRAMEWORKS),
        ("target", chosen.targets, ONNX_TARGETS),
    ):
        for name in set(names or ()).difference(valid):
            raise InputError(f"the {kind} {name} cannot be fuzzed; choose from {', '.join(valid)}")
    frameworks = [name for name in frameworks if name in FRAMEWORKS]
    for framework in frameworks:
        checker.framework(framework)
    wanted = chosen.precisions or config.precisions or CONVERTIBLE
    targets: dict[str, str] = {}
    precisions: set[Precision] = set()
    for name in (
        n for n in ONNX_TARGETS if n in (chosen.targets or config.targets or defaults(TARGETS))
    ):
        try:
            target = checker.target(name)
        except UnavailableError as error:
            if chosen.targets:
                raise
            progress(f"leaving out {name}: {error}")
            continue
        for precision in wanted:
            with contextlib.suppress(UnsupportedError):
                target.check(precision, calibrator=False)
                targets[name] = target.runtime.package
                precisions.add(precision)
    if not (targets and frameworks):
        raise InputError(f"no framework and target here can be fuzzed at {', '.join(wanted)}")
    return frameworks, targets, [precision for precision in CONVERTIBLE if precision in precisions]


def _on_route(findings: Sequence[Finding], options: Options) -> list[Finding]:
    return [
        finding
        for finding in findings
        if (own := finding.specimen).framework in options.frameworks
        and own.target in options.targets
        and own.precision in options.precisions
        and finding.symptom.culprit in (own.framework, options.targets[own.target])
    ]


@dataclass
class _Child:
    number: int
    process: BaseProcess
    checking: RandomGraph | None = None


class _Processes:
    """The processes. One that dies is replaced, and the graph that killed it is kept."""

    def __init__(
        self, options: Options, campaign: Campaign, progress: Progress, seconds: float
    ) -> None:
        self._options, self._campaign, self._progress = options, campaign, progress
        self._started = self._told = time.monotonic()
        self._deadline = self._started + seconds
        self._children: dict[Connection, _Child] = {}

    def run(self, earlier: Sequence[Finding]) -> None:
        try:
            for number in range(self._options.processes):
                self._start(number, earlier[number :: self._options.processes])
            while self._children:
                for connection in wait(list(self._children), 1):
                    assert isinstance(connection, Connection)
                    self._receive(connection)
                self._report_progress()
        except KeyboardInterrupt:
            self._campaign.interrupted = True
        finally:
            for child in self._children.values():
                child.process.kill()  # its workers die with it
                child.process.join()
            self._campaign.seconds = round(time.monotonic() - self._started, 1)

    def _start(self, number: int, earlier: Sequence[Finding]) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        seed = int(digest(self._options.settings.seed, number, len(self._campaign.problems)), 16)
        arguments = (self._options, number, seed, earlier, self._deadline, theirs, LOGGER.level)
        self._children[ours] = _Child(number, context.Process(target=_work, args=arguments))
        self._children[ours].process.start()
        theirs.close()

    def _receive(self, connection: Connection) -> None:
        campaign, child = self._campaign, self._children[connection]
        try:
            update = connection.recv()
        except EOFError:
            self._reap(self._children.pop(connection))
            return
        if isinstance(update, str):
            raise ParityError(update)
        child.checking = update.checking
        campaign.counts += update.counts
        campaign.hits += update.hits
        campaign.known += update.known
        standing = {finding.cause for finding in campaign.findings}
        untold = {f.cause: f for f in update.met if f.cause not in standing}
        for finding in (*untold.values(), *update.findings):
            campaign.found[finding.cause] = finding
            campaign.first_seen.setdefault(finding.cause, time.monotonic() - self._started)
            if finding.stands:
                symptom = finding.symptom
                self._progress(f"found: {symptom.culprit} {symptom.stage}: {finding.specimen}")

    def _reap(self, child: _Child) -> None:
        child.process.join()
        if not child.process.exitcode:
            return
        problems = self._campaign.problems
        problems.append(f"a fuzzing process ended with status {child.process.exitcode}")
        if child.checking:
            path = self._options.corpus / "crashes" / f"{child.checking.key}.parity.yaml"
            write_case(child.checking, path)
            problems[-1] += f" on {path}"
        if len(problems) < _MOST_CRASHES and time.monotonic() < self._deadline:
            self._start(child.number, ())

    def _report_progress(self) -> None:
        if time.monotonic() - self._told > _TELL_EVERY:
            self._told, campaign = time.monotonic(), self._campaign
            self._progress(f"{campaign.counts['graphs']:,} graphs, {len(campaign.findings)} found")


def _work(
    options: Options,
    number: int,
    seed: int,
    earlier: Sequence[Finding],
    deadline: float,
    connection: Connection,
    log_level: int,
) -> None:
    log_to_terminal(log_level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    frameworks, turn = list(options.frameworks), number % len(options.frameworks)
    frameworks = frameworks[turn:] + frameworks[:turn]
    if options.processes >= 2 * len(frameworks):  # then fewer workers need to be started
        del frameworks[1:]

    def tell(update: Update | str) -> None:
        try:
            connection.send(update)
        except BrokenPipeError:  # the parent was killed
            raise SystemExit(1) from None

    with Checker(options.settings, run=options.run, processes=options.processes, apart=True) as own:
        try:
            fuzzer = Fuzzer(options, own, lambda: time.monotonic() < deadline, tell)
            fuzzer.replay(earlier)
            fuzzer.fuzz(frameworks, seed)
        except (ParityError, OSError) as error:
            tell(str(error))
