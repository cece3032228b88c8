"""How many planted faults does each rule catch in real engines, and at how many false alarms?

python -m benchmarks.detection measure OUT.json --precision fp16 --env tensorrt=tensorrt-8.5
python -m benchmarks.detection score OUT.json [MORE.json ...]
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import typer
from threadpoolctl import threadpool_limits

from benchmarks.faults import FAULTS, Editor, NotApplicableError
from benchmarks.scoring import score
from parity.arrays import Tensors
from parity.case.schema import Case, load_case
from parity.case.settings import Config, Settings
from parity.checking.build import OnnxBuild, Recipe
from parity.checking.checker import Checker
from parity.checking.comparator import Comparator
from parity.checking.items import Item
from parity.documents.text import write_text
from parity.errors import UnsupportedError
from parity.graph import vary
from parity.graph.vary import Vary
from parity.names import choose
from parity.numerics.compare import compare
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.tolerances import Tolerance, table
from parity.precisions import PRECISIONS, QUANTISED, Precision
from parity.registry import ONNX_TARGETS
from parity.results.outcome import StageError, stage
from parity.sampling.draws import Draw
from parity.sampling.planner import Planner

CASES = Path(__file__).parent.parent / "cases"
SCALES = (0.05, 1.0, 20.0)
FAULTY_SEEDS = 2
CLEAN_SEEDS = 8

Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """One case at one precision. A quantised engine serves one input scale only."""

    case: Path
    target: str
    environments: tuple[str, ...]
    precision: Precision
    scales: tuple[float, ...]
    seed: int


@cache
def shared_checker(environments: tuple[str, ...]) -> Checker:
    """This process's checker, which lasts as long as the process."""
    config = Config().with_environments(environments)
    checker = Checker(Settings(config), processes=os.cpu_count() or 1)
    Finalize(None, checker.close, exitpriority=0)  # a pool's processes skip atexit
    return checker


def _scaled(feeds: Tensors, scale: float) -> Tensors:
    return {name: value * np.float32(scale) for name, value in feeds.items()}


def peer_alarms(got: Tensors, native: Tensors, precision: Precision) -> dict[str, bool]:
    """Whether each peer raises an alarm. One that lacks the row gets its nearest, fp16 or int8."""
    alarms = {}
    for name, rows in table().peers.items():
        nearest = rows.get("int8" if precision in QUANTISED else "fp16", rows["fp16"])
        rule = Tolerance(ceiling=rows.get(precision, nearest))
        alarms[name] = not compare(got, native, rule, None).agrees
    return alarms


class _Bench:
    def __init__(self, task: Task, folder: Path) -> None:
        self._task, self._folder = task, folder
        checker = shared_checker(task.environments)
        target = checker.target(task.target)
        self._target = target
        self._target.check(task.precision, calibrator=False)
        loaded = load_case(task.case)
        graph, example = loaded.resolve(), vary.example(loaded.vary)
        static = {name: Vary(choices=[value]) for name, value in example.items()}
        case = Case(**{**dict(loaded), "vary": static})
        item = Item(task.case.name, case, "mxnet", task.target, task.precision)
        model = checker.source(item).model(Planner(item, checker.settings), Draw(example))
        self._export = export = model.export
        samples = [export.feeds(_scaled(graph.feeds(-n), task.scales[0])) for n in range(1, 9)]
        profile = {name: (value.shape,) * 3 for name, value in samples[0].items()}
        self._recipe = Recipe(task.precision, profile, lambda: samples)
        self._clean = OnnxBuild(model.interpreter, export.path, self._target, self._recipe, folder)
        self._earlier = model.interpreter.run(samples[0])
        self._inputs = []
        typical: dict[str, float] = {}
        for index in range(CLEAN_SEEDS):
            for scale in task.scales:
                feeds = _scaled(graph.feeds(task.seed + index), scale)
                comparator = Comparator(feeds, export.outputs, typical=typical, export=export)
                self._inputs.append((scale, comparator, model.native(Draw(example), feeds)))

    def rows(self) -> Iterator[Row]:
        with closing(self._clean):
            yield from self._run(self._clean, None)
        for index, (name, plant) in enumerate(FAULTS.items()):
            editor = Editor(self._clean.source.network, self._earlier)
            try:
                plant(editor)
            except NotApplicableError:
                continue
            path = self._folder / f"fault{index}.onnx"
            onnx.save(editor.model, path)
            source = Interpreter(Network(editor.model))
            build = OnnxBuild(
                source, path, self._target, self._recipe, self._folder / f"fault{index}"
            )
            if build.quantised:  # other scales alone would give the fault away
                build.ranges = {**build.ranges, **self._clean.ranges}
            with closing(build):
                yield from self._run(build, name)

    def _run(self, build: OnnxBuild, fault: str | None) -> Iterator[Row]:
        task, runtime = self._task, self._target.runtime
        inputs = self._inputs[: FAULTY_SEEDS * len(task.scales)] if fault else self._inputs
        for scale, comparator, native in inputs:
            row: Row = {
                "case": task.case.name,
                "runtime": f"{runtime.package} {runtime.version} on {runtime.device}",
                "precision": task.precision,
                "scale": scale,
                "fault": fault,
            }
            right = comparator.emulation(self._clean.source, "fp32").outputs
            wrong = self._export.results(build.source.run(comparator.feeds))
            if fault and all(np.array_equal(wrong[name], right[name]) for name in right):
                yield row | {"left_out": "changes no output"}
                continue
            try:
                with stage("engine"):
                    got = self._export.results(build.engine.run(comparator.feeds))
            except StageError as error:
                yield row | {"left_out": "does not build or run", "cause": str(error)[:300]}
                continue
            found = self._clean.compare(comparator, got, native)
            alarms = {"parity": not found.agrees, **peer_alarms(got, native, task.precision)}
            used = max((metrics.used for metrics in found.metrics.values()), default=None)
            cause = found.mismatch and found.mismatch.message
            yield row | {"alarms": alarms, "used": used, "cause": None if fault else cause}


def measure_task(task: Task) -> list[Row]:
    """One row for each run of the clean engine and of each faulty one."""
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        try:
            return list(_Bench(task, Path(folder)).rows())
        except UnsupportedError:
            return []


def _arithmetic_cases() -> list[Path]:
    """The op and fusion cases whose outputs are all floats."""
    paths = sorted([*CASES.glob("*.parity.yaml"), *CASES.glob("ops/*.parity.yaml")])
    graphs = {path: load_case(path).resolve() for path in paths}
    return [p for p, g in graphs.items() if all(g.tensors[n].dtype == "float32" for n in g.outputs)]


def measure(
    out: Path,
    precision: list[str] = typer.Option(...),  # noqa: B008
    env: list[str] = typer.Option([]),  # noqa: B008
    target: str = "tensorrt",
    seed: int = 0,
    processes: int = os.cpu_count() or 1,
) -> None:
    """Build and run an engine for each case, precision and fault, and save every verdict."""
    chosen = [choose("precision", name, PRECISIONS) for name in precision]
    tasks = [
        Task(path, choose("target", target, ONNX_TARGETS), tuple(env), name, scales, seed)
        for name in chosen
        for path in _arithmetic_cases()
        for scales in ([(scale,) for scale in SCALES] if name in QUANTISED else [SCALES])
    ]
    tasks.sort(key=lambda task: task.scales[0])  # later scales then find their kernels timed
    rows: list[Row] = []
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        running = [pool.submit(measure_task, task) for task in tasks]
        for done, finished in enumerate(as_completed(running), 1):
            rows += finished.result()
            write_text(out, json.dumps(rows))  # so that a run which is cut short still tells
            print(f"{done} of {len(tasks)} tasks done", file=sys.stderr)
    score([out])


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)
    app.command()(measure)
    app.command()(score)
    app()
