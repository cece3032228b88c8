"""Running ONNX's node tests on a target, in several processes."""

from __future__ import annotations

import multiprocessing
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import onnx

from parity.case.settings import Settings
from parity.checking.checker import Checker
from parity.checking.conformance import conform
from parity.environments.machine import affordable, cores
from parity.environments.process import die_with_parent
from parity.errors import InputError, MachineError, unknown
from parity.graph.files import save_tensors
from parity.models.node_tests import NodeTest, node_tests
from parity.names import choose
from parity.registry import ONNX_TARGETS
from parity.reports.record import Machine, Record
from parity.results.result import Result

_TESTS_EACH = 50  # the fewest for which another process pays

_checker: Checker
"""In each of those processes."""


def selected(ops: Sequence[str], names: Sequence[str]) -> list[NodeTest]:
    """The tests of these ops and of these names, by default all that have a result to compare."""
    tests = {name: test for name, test in node_tests().items() if not test.left_out}
    wanted = {choose("op", op, {test.op for test in tests.values()}) for op in ops}
    names = [name.removeprefix("test_") for name in names]
    for name in names:
        if name in node_tests() and name not in tests:
            raise InputError(f"{name} is left out, since {node_tests()[name].left_out}")
        if name not in tests:
            raise InputError(unknown("test", name, tests))
    return [
        test
        for name, test in tests.items()
        if name in names or (not test.expanded and (test.op in wanted or not (ops or names)))
    ]


def run_conformance(
    tests: Sequence[NodeTest],
    target: str,
    settings: Settings,
    processes: int | None,
    progress: Callable[[str], None],
) -> Record:
    """With ``settings.keep``, each test that fails leaves its model and tensors there."""
    started, run, results = time.monotonic(), uuid.uuid4().hex, []
    target = choose("target that takes ONNX", target, ONNX_TARGETS)
    count = processes or min(affordable(cores()), len(tests) // _TESTS_EACH + 1)
    with Checker(settings, run=run, processes=count, progress=progress) as checker:
        checker.target(target)  # installs it, and tells of a failed self-test just once
        machine = Machine.here(checker.versions | {"onnx": {"onnx": onnx.__version__}})
        checker.pool.close()
        spawning = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(count, spawning, _start, (settings, run, count))
        try:
            for result in pool.map(_check, tests, [target] * len(tests)):
                results.append(result)
                progress(f"{len(results):,} of {len(tests):,} tests: {result.case}")
        except BrokenProcessPool:
            raise MachineError(f"a process died near the test {tests[len(results)].name}") from None
        finally:
            pool.shutdown(cancel_futures=True)
    return Record.of(results, machine, seconds=round(time.monotonic() - started, 1))


def _start(settings: Settings, run: str, processes: int) -> None:
    global _checker
    die_with_parent()
    _checker = Checker(settings, run=run, processes=processes)


def _check(test: NodeTest, target: str) -> Result:
    with tempfile.TemporaryDirectory(dir=_checker.temporary) as folder:
        result = conform(test, _checker.target(target), Path(folder))
        if result.failed and (keep := _checker.settings.keep):
            (place := keep / test.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(folder, "model.onnx"), place)
            for name, tensors in (("inputs", test.inputs), ("expected", test.outputs)):
                save_tensors(place / f"{name}.npz", tensors)
    return result
