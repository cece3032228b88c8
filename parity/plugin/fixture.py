"""What the ``parity_check`` fixture gives a test."""

from __future__ import annotations

from typing import Any

import pytest

from parity.errors import InputError
from parity.plugin.recorder import PAYLOAD, current_run
from parity.reports.terminal import check_text
from parity.reports.text import inert
from parity.workflows.check import Checked
from parity.workflows.function import check


class ModelCheck:
    """Takes the arguments of ``parity.check``, and fails the test unless all agree.

    It uses the session's workers and ``--parity-*`` options, and its results join the run's record.
    """

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._calls = 0

    def __call__(self, model: Any, **options: Any) -> Checked:
        __tracebackhide__ = True
        try:
            checked = check(model, checker=current_run(self._item.config).checker, **options)
        except InputError as error:
            raise pytest.fail.Exception(inert(f"parity: {error}"), pytrace=False) from None
        self._calls += 1
        name = self._item.nodeid + (f"#{self._calls}" if self._calls > 1 else "")
        machine = checked.record.environment.model_dump_json()
        self._item.stash.setdefault(PAYLOAD, []).extend(
            (result.model_copy(update={"case": name}).model_dump_json(), machine)
            for result in checked.results
        )
        if checked.status:
            raise pytest.fail.Exception(
                check_text(checked.record, checked.status, checked.notes), pytrace=False
            )
        return checked
