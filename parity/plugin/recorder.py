"""Gathering results from the reports, in the process that controls the run."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from parity.plugin.run import Run
    from parity.reports.record import Record

PAYLOAD = pytest.StashKey[tuple[str, str]]()
"""An item's result and machine, as JSON, which is how they reach the controller."""

REFUSED = "parity refuses "

_ITEM = re.compile(r"::(tensorflow|mxnet|paddle)-[a-z-]+-(fp|tf|bf|int)\d+(-[\w.]+)?$")


def current_run(config: pytest.Config) -> Run:
    """This process's settings and checker."""
    recorder = config.pluginmanager.get_plugin("parity-recorder")
    assert isinstance(recorder, Recorder)
    return recorder.run


class Recorder:
    """Workers attach results to their reports; the controller merges, judges and prints them."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._controls = not hasattr(config, "workerinput")
        self._identity = getattr(config, "workerinput", {}).get("parity") or os.urandom(16).hex()
        self._started = time.monotonic()
        self._results: list[str] = []
        self._machines: set[str] = set()
        self._problems: dict[str, None] = {}
        self.record: Record | None = None

    @cached_property
    def run(self) -> Run:
        """The settings and the checker."""
        from parity.plugin.run import Run

        return Run(self._config, self._identity)

    @property
    def _asked_for(self) -> bool:
        options = vars(self._config.option)
        return any(
            value not in (None, False, "quick")
            for name, value in options.items()
            if name.startswith("parity_")
        )

    def pytest_sessionstart(self) -> None:
        if self._asked_for:
            _ = self.run  # refuse bad options before anything runs

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["parity"] = self._identity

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
        if payload := vars(report).get("parity"):
            self._results.append(payload[0])
            self._machines.add(payload[1])
        elif report.failed and _ITEM.search(report.nodeid):
            cause = report.longreprtext.strip().rpartition("\n")[2]
            self._problems[f"{report.nodeid} left no result: {cause}"] = None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        wanted = self._config.option.parity_json or self._config.option.parity_require
        if not self._controls or self._config.option.collectonly or not (self._results or wanted):
            return
        stopped = session.shouldstop or session.shouldfail
        self.record = self._record(partial=bool(stopped) or session.exitstatus in (2, 3))
        if path := self.run.path(self._config.option.parity_json):
            try:
                self.record.save(path)
            except OSError as error:
                self._problems[f"cannot write the record to {path}: {error.strerror}"] = None
        if self._problems and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _record(self, *, partial: bool) -> Record:
        from parity.checking.result import Result
        from parity.reports.record import Machine, Record

        results = [Result.model_validate_json(text) for text in self._results]
        machines = [Machine.model_validate_json(text) for text in sorted(self._machines)]
        machine = machines[0] if machines else Machine.here({})
        for other in machines[1:]:
            machine = machine.merged(other)
        for target in self.run.required:
            if not any(result.examples for result in results if result.target == target):
                self._problems[f"{target} was required, but executed no comparison"] = None
        return Record.of(
            results,
            machine,
            seconds=round(time.monotonic() - self._started, 1),
            profile=self.run.profile,
            seed=self.run.settings.seed,
            partial=partial,
            problems=tuple(self._problems),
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
