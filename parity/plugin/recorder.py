"""Gathering results from the reports, in the process that controls the run.

The record is replaced atomically as the run goes, which may take at most 2% of the time. Results
that come in between are appended to its journal.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection, Generator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from parity.plugin.run import Run
    from parity.reports.record import Journal, Record
    from parity.results.result import Result

PAYLOAD = pytest.StashKey[list[tuple[str, str]]]()
"""An item's results, each with its machine, as JSON, which is how they reach the controller."""

REFUSED = "parity refuses "

_ROUTE = re.compile(r"::(\w+)-[\w.-]+$")


def item_id(node_id: str) -> tuple[str, str] | None:
    """The case and the framework, if this is the node id of an item."""
    if not (found := _ROUTE.search(node_id)):
        return None
    from parity.registry import ORIGINS

    return (node_id[: found.start()], found[1]) if found[1] in ORIGINS else None


def current_run(config: pytest.Config) -> Run:
    """This process's settings and checker."""
    recorder = config.pluginmanager.get_plugin("parity-recorder")
    assert isinstance(recorder, Recorder)
    return recorder.run


def asked_for(config: pytest.Config) -> bool:
    """Whether any ``--parity-*`` option is given."""
    return any(
        value not in (None, False, "quick")
        for name, value in vars(config.option).items()
        if name.startswith("parity_")
    )


class Recorder:
    """Workers attach results to their reports; the controller merges, judges and prints them."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._controls = not hasattr(config, "workerinput")
        self._identity = getattr(config, "workerinput", {}).get("parity") or os.urandom(16).hex()
        self._started = time.monotonic()
        self._finished = 0
        self._lost_worker = False
        self._results: list[Result] = []
        self._machines: set[str] = set()
        self._problems: dict[str, None] = {}
        self.record: Record | None = None

    @cached_property
    def run(self) -> Run:
        """The settings and the checker."""
        from parity.plugin.run import Run

        return Run(self._config, self._identity)

    @cached_property
    def _journal(self) -> Journal | None:
        option = self._config.option
        if not (option.parity_json and self._controls) or option.collectonly:
            return None
        from parity.reports.record import Journal

        return Journal(self.run.path(option.parity_json) or Path())

    def pytest_sessionstart(self) -> None:
        if asked_for(self._config):
            _ = self.run  # refuse bad options before anything runs
            self._keep()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        self._lost_worker |= error is not None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["parity"] = self._identity
        node.workerinput["parity_controller"] = os.getpid()
        if self._config.option.parity_retry:
            node.workerinput["parity_retry"] = self.run.retry.model_dump_json()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and PAYLOAD in item.stash:
            vars(report)["parity"] = item.stash[PAYLOAD]
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and report.longreprtext.startswith(REFUSED):
            self._problems[report.longreprtext] = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._controls:
            return
        self._finished += report.when not in ("setup", "call")  # a teardown, or a crash
        if payload := vars(report).get("parity"):
            from parity.results.result import Result

            results = [Result.model_validate_json(result) for result, _ in payload]
            machines = {machine for _, machine in payload}
            self._results += results
            self._machines |= machines
            self._keep(results, machines)
        elif report.failed and item_id(report.nodeid):
            cause = report.longreprtext.strip().rpartition("\n")[2]
            self._problems[problem := f"{report.nodeid} left no result: {cause}"] = None
            self._keep(problems=[problem])

    def _keep(
        self,
        results: Sequence[Result] = (),
        machines: Collection[str] = (),
        problems: Collection[str] = (),
    ) -> None:
        """Put what is new on disk, in case the run is killed."""
        if self._journal:
            self._journal.add(
                lambda: self._record(results, machines, problems),
                lambda: self._record(self._results, self._machines, self._problems),
            )

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option = self._config.option
        wanted = option.parity_json or option.parity_html or option.parity_require
        if not self._controls or option.collectonly or not (self._results or wanted):
            return
        for target in self.run.required:
            if not any(result.examples for result in self._results if result.target == target):
                self._problems[f"{target} was required, but executed no comparison"] = None
        stopped = session.shouldstop or session.shouldfail or session.exitstatus in (2, 3, 4)
        if self._lost_worker and self._finished < (session.testscollected or 1):
            self._problems["xdist lost its workers before every item had run"] = None
            stopped = True
        self.record = self._record(self._results, self._machines, self._problems, bool(stopped))
        self._write(self.record)
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and option.parity_shard:
            session.exitstatus = pytest.ExitCode.OK  # a small suite leaves some shards empty
        if self._problems and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _write(self, record: Record) -> None:
        from parity.documents.text import write_text
        from parity.reports.html import page

        journal = self._journal
        writers: dict[str | None, Callable[[Path], None]] = {
            self._config.option.parity_json: lambda _: journal.save(record) if journal else None,
            self._config.option.parity_html: lambda path: write_text(path, page(record)),
        }
        for text, write in writers.items():
            try:
                if path := self.run.path(text):
                    write(path)
            except OSError as error:
                self._problems[f"cannot write {text}: {error.strerror}"] = None

    def _record(
        self,
        results: Sequence[Result],
        machines: Collection[str],
        problems: Collection[str],
        partial: bool = True,
    ) -> Record:
        from parity.reports.record import Machine, Record

        parsed = [Machine.model_validate_json(text) for text in sorted(machines)]
        return Record.of(
            results,
            reduce(Machine.merged, parsed or [Machine.here({})]),
            seconds=round(time.monotonic() - self._started, 1),
            profile=self.run.profile,
            seed=self.run.settings.seed,
            shard=self.run.settings.shard,
            partial=partial,
            problems=tuple(problems),
        )

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.record is None:
            return
        from parity.reports import matrix, terminal
        from parity.reports.text import inert

        terminalreporter.section("parity")
        for line in terminal.summary(self.record):
            terminalreporter.line(line)
        if self.run.settings.seed:
            terminalreporter.line(f"drawn under --parity-seed={self.run.settings.seed}")
        for line in matrix.warnings(self.record):
            terminalreporter.line(inert(line), yellow=True, bold=True)
        for line in self._problems:
            terminalreporter.line(inert(f"FAILED: {line}"), red=True, bold=True)

    def pytest_unconfigure(self) -> None:
        if self._controls and "run" in vars(self):
            from parity.environments.scratch import remove_scratch

            remove_scratch(self._identity)
