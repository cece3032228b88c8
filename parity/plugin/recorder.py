"""Gathering results from the reports, in the process that controls the run."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Generator
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from parity.checking.result import Result
    from parity.plugin.run import Run
    from parity.reports.record import Record

PAYLOAD = pytest.StashKey[list[tuple[str, str]]]()
"""An item's results, each with its machine, as JSON, which is how they reach the controller."""

REFUSED = "parity refuses "

_SAVE_SECONDS = 5.0

_ITEM = re.compile(r"::(tensorflow|mxnet|paddle|onnx)-[a-z-]+-(fp|tf|bf|int)\d+(-[\w.]+)?$")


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
        self._saved = 0.0
        self._results: list[Result] = []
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
            self._save_partial()  # so that an older record cannot pass for this run's

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["parity"] = self._identity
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
        if payload := vars(report).get("parity"):
            from parity.checking.result import Result

            self._results += [Result.model_validate_json(result) for result, _ in payload]
            self._machines.update(machine for _, machine in payload)
            if time.monotonic() - self._saved > _SAVE_SECONDS or len(self._results) == 1:
                self._save_partial()
        elif report.failed and _ITEM.search(report.nodeid):
            cause = report.longreprtext.strip().rpartition("\n")[2]
            self._problems[f"{report.nodeid} left no result: {cause}"] = None

    def _save_partial(self) -> None:
        """Keep the record on disk current, in case the run is killed."""
        path = self.run.path(self._config.option.parity_json)
        if path and self._controls and not self._config.option.collectonly:
            with contextlib.suppress(OSError):  # reported when the final record is written
                self._record(partial=True).save(path)
        self._saved = time.monotonic()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option = self._config.option
        wanted = option.parity_json or option.parity_html or option.parity_require
        if not self._controls or option.collectonly or not (self._results or wanted):
            return
        for target in self.run.required:
            if not any(result.examples for result in self._results if result.target == target):
                self._problems[f"{target} was required, but executed no comparison"] = None
        stopped = session.shouldstop or session.shouldfail or session.exitstatus in (2, 3, 4)
        self.record = self._record(partial=bool(stopped))
        self._write(self.record)
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and option.parity_shard:
            session.exitstatus = pytest.ExitCode.OK  # a small suite leaves some shards empty
        if self._problems and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _write(self, record: Record) -> None:
        from parity.documents.text import write_text
        from parity.reports.html import page

        writers: dict[str | None, Callable[[Path], None]] = {
            self._config.option.parity_json: record.save,
            self._config.option.parity_html: lambda path: write_text(path, page(record)),
        }
        for text, write in writers.items():
            try:
                if path := self.run.path(text):
                    write(path)
            except OSError as error:
                self._problems[f"cannot write {text}: {error.strerror}"] = None

    def _record(self, *, partial: bool) -> Record:
        from parity.reports.record import Machine, Record

        machines = [Machine.model_validate_json(text) for text in sorted(self._machines)]
        return Record.of(
            self._results,
            reduce(Machine.merged, machines or [Machine.here({})]),
            seconds=round(time.monotonic() - self._started, 1),
            profile=self.run.profile,
            seed=self.run.settings.seed,
            shard=self.run.settings.shard,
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
