"""Cases and their items, as pytest nodes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from parity.case.item import Item
from parity.case.schema import Case, load_case
from parity.checking.items import items_of
from parity.errors import InputError, ParityError, UnavailableError
from parity.plugin.recorder import PAYLOAD, REFUSED, current_run
from parity.registry import ONNX_TARGETS
from parity.reports.record import Machine
from parity.reports.terminal import explain, headline
from parity.reports.text import inert
from parity.results.result import Result

if TYPE_CHECKING:
    from parity.models.bundle import Bundle


def _refuse(node: pytest.Collector, cause: str) -> pytest.Collector.CollectError:
    node.config.option.continue_on_collection_errors = True  # the other cases still run
    here = f"{node.config.invocation_params.dir}/"
    return node.CollectError(REFUSED + inert(cause.removeprefix(here)))


def _items(parent: pytest.Collector, case: Case, case_id: str) -> Iterator[pytest.Item]:
    items = items_of(case, case_id, current_run(parent.config).settings)
    if parent.config.option.parity_bundle is None:
        for item in items:
            yield ParityItem.from_parent(parent, name=item.route, item=item)
        return
    for name, item in {item.export_name: item for item in items}.items():
        yield RecordingItem.from_parent(parent, name=f"record-{name}", item=item)


class CaseFile(pytest.File):
    """A ``*.parity.yaml`` file."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            case = load_case(self.path)
            return iter([*_items(self, case, current_run(self.config).case_id(self.path))])
        except (InputError, pytest.UsageError) as error:
            raise _refuse(self, str(error)) from None


class BundleFile(pytest.File):
    """A bundle's manifest. Its items keep the names that they have where the framework runs."""

    def collect(self) -> Iterator[pytest.Item]:
        from parity.models.bundle import Bundle

        if self.config.option.parity_bundle is not None:
            return
        try:
            bundle = Bundle(self.path)
            manifest = bundle.manifest
            items = [*items_of(bundle.case, manifest.case_id, current_run(self.config).settings)]
        except (InputError, pytest.UsageError) as error:
            raise _refuse(self, str(error)) from None
        for item in items:
            own = (item.framework, item.export_variant) == (manifest.framework, manifest.variant)
            if own and item.target in ONNX_TARGETS:
                yield ParityItem.from_parent(self, name=item.route, item=item, bundle=bundle)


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


class _CaseItem(pytest.Item):
    def __init__(self, *, item: Item, bundle: Bundle | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.item = item
        self.bundle = bundle

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, inert(f"{self.name} ({self.item.case_id})")


class RecordingItem(_CaseItem):
    """Writes the bundle of one case in one framework."""

    def runtest(self) -> None:
        run = current_run(self.config)
        try:
            run.checker.record(self.item, run.path(self.config.option.parity_bundle) or Path())
        except UnavailableError as error:
            raise pytest.skip.Exception(inert(str(error)), _use_item_location=True) from None
        except (ParityError, OSError) as error:
            raise pytest.fail.Exception(inert(str(error)), pytrace=False) from None


class ParityItem(_CaseItem):
    """One case on one route."""

    def runtest(self) -> None:
        run = current_run(self.config)
        result = run.checker.check(self.item, self.bundle)
        if failure := result.failure:
            replay = {"replay": run.replay(self, self.item, failure.draw)}
            result = result.model_copy(update={"failure": failure.model_copy(update=replay)})
        machine = Machine.here(run.checker.versions)
        self.stash[PAYLOAD] = [(result.model_dump_json(), machine.model_dump_json())]
        self.user_properties += _properties(result)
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


def _properties(result: Result) -> list[tuple[str, object]]:
    """What a JUnit report says about the item."""
    runtime, evidence = result.runtime, result.evidence
    facts = {
        "verdict": result.verdict,
        "stage": result.stage,
        "examples": result.examples,
        "runtime": runtime and f"{runtime.package} {runtime.version}",
        "device": runtime and runtime.device,
        "precision_ran": evidence and evidence.ran,
        "evidence": evidence and evidence.kind,
        "coverage": result.coverage,
        "native_device": result.native_device,
        "tolerance_used": max((m.used for m in result.metrics.values()), default=None),
        "description": result.description or None,
        "replay": result.failure and result.failure.replay,
    }
    return [(f"parity.{key}", inert(str(v))) for key, v in facts.items() if v is not None]
