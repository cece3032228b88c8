"""Where parity's time goes. As a pytest plugin, it writes that to the folder in ``STEPS``."""

from __future__ import annotations

import functools
import json
import os
import pkgutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

_STEPS = {
    "checking.checker:Checker.check": "the rest",
    "environments.pool:Pool.get": "imports",
    "targets.tensorrt.target:TensorRT.__init__": "imports",
    "checking.targets:self_test_once": "self-test",
    "sampling.draws:explore": "Hypothesis",
    "graph.resolve:Graph.feeds": "inputs",
    "models.graph_model:reference": "reference",
    "frameworks.native:Native.__init__": "framework",
    "frameworks.native:Native.run": "framework",
    "models.graph_model:export_once": "export",
    "numerics.onnx.interpreter:Interpreter.run": "emulation",
    "numerics.compare:_Output.compare": "comparing",
    "checking.block_judge:BlockJudge.until_wrong": "blocks",
    "targets.tensorrt.target:TensorRT.build": "building",
    "targets.tensorrt.target:TensorRTEngine.run": "engine",
    "targets.onnxruntime.target:Session.run": "engine",
}


@contextmanager
def timing_steps() -> Iterator[dict[str, float]]:
    """The seconds in each step, without those in the steps that it calls.

    Work in other threads counts toward the step that waits for it.
    """
    caller = threading.current_thread()
    seconds: dict[str, float] = defaultdict(float)
    inside: list[str] = []

    def timed(function: Callable[..., Any], step: str) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            if threading.current_thread() is not caller:
                return function(*arguments, **options)
            inside.append(step)
            started = time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                spent = time.perf_counter() - started
                seconds[inside.pop()] += spent
                if inside:
                    seconds[inside[-1]] -= spent

        return call

    with pytest.MonkeyPatch.context() as patch:
        for place, step in _STEPS.items():
            module, _, path = place.partition(":")
            holder, _, name = path.rpartition(".")
            owner = pkgutil.resolve_name(f"parity.{module}:{holder}")
            patch.setattr(owner, name, timed(getattr(owner, name), step))
        yield seconds


def shares(seconds: Mapping[str, float]) -> str:
    """Such as ``building 90%, engine 10%``. Steps under 1% are left out."""
    total = sum(seconds.values())
    ordered = sorted(seconds.items(), key=lambda entry: -entry[1])
    return ", ".join(f"{step} {own / total:.0%}" for step, own in ordered if own >= total / 100)


def read_steps(folder: Path) -> dict[str, float]:
    """The sum of what the processes of a run have written."""
    seconds: dict[str, float] = defaultdict(float)
    for path in folder.iterdir():
        for step, own in json.loads(path.read_text("utf-8")).items():
            seconds[step] += own
    return seconds


def pytest_collection_finish(session: pytest.Session) -> None:
    """This is not called in xdist's controller, which so imports no more than it would."""
    stack, path = ExitStack(), Path(os.environ["STEPS"], f"{os.getpid()}.json")
    seconds = stack.enter_context(timing_steps())
    stack.callback(lambda: path.write_text(json.dumps(seconds), "utf-8"))
    session.config.add_cleanup(stack.close)
