"""The pytest plugin. Until it meets a case or one of its options, it imports nothing more."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from parity.plugin.options import joined, suite_folder
from parity.plugin.options import pytest_addoption as pytest_addoption
from parity.plugin.recorder import Recorder, asked_for

if TYPE_CHECKING:
    from parity.plugin.fixture import ModelCheck

_SUFFIXES = (".parity.yaml", ".parity.yml")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    known = early_config.known_args_namespace
    if not (known.collectonly or known.help or "PYTEST_XDIST_WORKER" in os.environ):
        _discard_reports(known, early_config.invocation_params.dir)
    if known.parity_suite and not known.file_or_dir:
        known.file_or_dir = [str(suite_folder())]
        args += known.file_or_dir


def _discard_reports(known: Namespace, here: Path) -> None:
    """An earlier run's report must not pass for that of a run which stops on a usage error."""
    retried = known.parity_retry and (here / Path(known.parity_retry).expanduser()).resolve()
    for text in filter(None, (known.parity_json, known.parity_html)):
        path = here / Path(text).expanduser()
        if path.is_file() and not path.is_symlink() and path.resolve() != retried:
            with suppress(OSError):  # writing the new one will fail too, and say why
                path.unlink()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Start again if pytest may have mistaken an option's path for a test's.

    It looks for the root folder and its settings before it knows a plugin's options. Once
    /tmp/run.json exists, ``--parity-json /tmp/run.json`` would make it miss the project's.
    """
    given = config.invocation_params
    arguments = joined(given.args, given.dir)
    if len(arguments) == len(given.args):
        return None
    return pytest.main(arguments, list(given.plugins or ()))


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    workers = yield
    if not asked_for(config):
        return workers
    from parity.environments.machine import affordable

    return affordable(workers)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> Generator[None, Any, Any]:
    from parity.plugin.scheduling import LoadScheduling

    chosen = yield
    return LoadScheduling(config, log) if type(chosen) is LoadScheduling.__base__ else chosen


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Recorder(config), "parity-recorder")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_bundle = file_path.name == "bundle.parity.json"
    if not (is_bundle or file_path.name.lower().endswith(_SUFFIXES)):
        return None
    from parity.plugin.nodes import BundleFile, CaseFile

    return (BundleFile if is_bundle else CaseFile).from_parent(parent, path=file_path)


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: Any) -> Any:
    if not name.startswith(("case_", "test_")) or type(obj).__module__ != "parity.case.schema":
        return None
    from parity.plugin.nodes import PythonCase

    return PythonCase.of(collector, name, obj)


@pytest.fixture
def parity_check(request: pytest.FixtureRequest) -> ModelCheck:
    """A function like ``parity.check``, which fails the test unless the model's results agree."""
    from parity.plugin.fixture import ModelCheck

    return ModelCheck(request.node)
