"""Cases and their items, as pytest nodes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from parity.checking.case import Case, load_case
from parity.checking.items import Item, items_of
from parity.checking.result import Result
from parity.errors import InputError
from parity.plugin.recorder import PAYLOAD, REFUSED, current_run
from parity.reports.record import Machine
from parity.reports.terminal import explain, headline
from parity.reports.text import inert


def _refuse(node: pytest.Collector, cause: str) -> pytest.Collector.CollectError:
    node.config.option.continue_on_collection_errors = True  # the other cases still run
    here = f"{node.config.invocation_params.dir}/"
    return node.CollectError(REFUSED + inert(cause.removeprefix(here)))


def _items(parent: pytest.Collector, case: Case, case_id: str) -> Iterator[pytest.Item]:
    for item in items_of(case, case_id, current_run(parent.config).settings):
        yield ParityItem.from_parent(parent, name=item.route, item=item)


class CaseFile(pytest.File):
    """A ``*.parity.yaml`` file."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            case = load_case(self.path)
            return iter([*_items(self, case, current_run(self.config).case_id(self.path))])
        except (InputError, pytest.UsageError) as error:
            raise _refuse(self, str(error)) from None


class PythonCase(pytest.Collector):
    """A Case in a test module, under a name that starts with ``case_`` or ``test_``."""

    case: Case

    @classmethod
    def of(cls, parent: pytest.Collector, name: str, value: object) -> PythonCase | None:
        """The collector for a module's attribute, if that is a case."""
        if not isinstance(value, Case):
            return None
        node = cls.from_parent(parent, name=name)
        own = "folder" in value.model_fields_set
        node.case = value if own else Case(**{**dict(value), "folder": parent.path.parent})
        return node

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.case.verify()
            case_id = f"{current_run(self.config).case_id(self.path)}::{self.name}"
            return iter([*_items(self, self.case, case_id)])
        except InputError as error:
            where = ".".join(map(str, (self.name, *error.at)))
            raise _refuse(self, f"{self.path}: {where}: {error}") from None
        except pytest.UsageError as error:
            raise _refuse(self, str(error)) from None


class _ItemFailedError(Exception):
    def __init__(self, result: Result) -> None:
        super().__init__(headline(result))
        self.result = result


class ParityItem(pytest.Item):
    """One case on one route."""

    def __init__(self, *, item: Item, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.item = item

    def runtest(self) -> None:
        run = current_run(self.config)
        result = run.checker.check(self.item)
        if failure := result.failure:
            replay = {"replay": run.replay(self, self.item, failure.draw)}
            result = result.model_copy(update={"failure": failure.model_copy(update=replay)})
        machine = Machine.here(run.checker.versions)
        self.stash[PAYLOAD] = (result.model_dump_json(), machine.model_dump_json())
        if result.failed:
            raise _ItemFailedError(result)
        if result.verdict == "known":
            pytest.xfail(headline(result))
        if result.verdict in ("built", "unsupported", "skipped"):
            raise pytest.skip.Exception(headline(result), _use_item_location=True)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _ItemFailedError):
            return explain(excinfo.value.result)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.parent.name if self.parent else ''}::{self.name}"
