"""Running the zoo's models on real engines, with and without a planted fault."""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from threadpoolctl import threadpool_limits

from benchmarks.detection import peer_alarms, shared_checker
from benchmarks.zoo.faults import Depth, Planted, plant
from parity.arrays import Tensors
from parity.checking.block_judge import BlockJudge
from parity.checking.build import OnnxBuild, Recipe
from parity.checking.comparator import Comparator
from parity.checking.drowning import never_clear
from parity.checking.execution import Pipeline, Run, emulate, run_blocks, run_engine, run_natively
from parity.checking.verdict import verdict
from parity.errors import UnsupportedError
from parity.graph.files import read_tensors
from parity.models.base import SourceModel
from parity.numerics.onnx.blocks import block_nodes
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.tolerances import Override
from parity.precisions import QUANTISED, Precision
from parity.results.outcome import StageError
from parity.sampling.draws import Draw

Row = dict[str, Any]

# What quantisation costs a model is no fault of its engine, so it is reported and not judged.
_ANY_LOSS = {name: Override(loss=1e9, reason="It is reported.") for name in QUANTISED}


@dataclass(frozen=True)
class Task:
    """Some of one model's inputs on its honest engine, and some faults on its first input."""

    folder: Path
    target: str
    environments: tuple[str, ...]
    precision: Precision
    inputs: Sequence[int] = ()
    faults: Sequence[tuple[str, Depth]] = ()
    done: Sequence[tuple[str, str]] = ()
    """The kind and the tensor of each fault that has a row already."""


class _ZooModel(SourceModel):
    def __init__(self, folder: Path) -> None:
        self.interpreter = Interpreter(Network.load(folder / "model.onnx"))
        self.inputs = _samples(folder / "inputs.npz")

    def feeds(self, draw: Draw) -> Tensors:
        return self.inputs[draw.seed]

    def native(self, draw: Draw, feeds: Tensors) -> Tensors:
        return self.interpreter.run(feeds)


def _samples(path: Path) -> list[Tensors]:
    stored = read_tensors(path)
    return [dict(zip(stored, row, strict=True)) for row in zip(*stored.values(), strict=True)]


class Bench:
    """One model at one precision."""

    def __init__(self, task: Task, scratch: Path) -> None:
        self._task, self._scratch = task, scratch
        self._outputs_tell: bool | None = None
        self.target = shared_checker(task.environments).target(task.target)
        self.model = _ZooModel(task.folder)
        profile = {name: (value.shape,) * 3 for name, value in self.model.inputs[0].items()}
        family = None if self.target.times_kernels else f"{task.folder.name}-{task.precision}"
        self._recipe = Recipe(
            task.precision,
            profile,
            lambda: _samples(task.folder / "calibration.npz"),
            family=family,
        )
        path = task.folder / "model.onnx"
        self.build = OnnxBuild(self.model.interpreter, path, self.target, self._recipe, scratch)

    def comparator(self, index: int) -> Comparator:
        """For one of the model's inputs."""
        names = {name: name for name in self.model.interpreter.network.outputs}
        return Comparator(self.model.inputs[index], names, (_ANY_LOSS,))

    def honest(self, indices: Sequence[int]) -> list[Row]:
        """Parity's whole verdict on the engine without a fault, and that of each peer."""
        steps = (run_natively, emulate, run_engine, run_blocks)
        pipeline = Pipeline(self.model, steps, lambda: self.build)
        outcomes, peers = {}, {}
        for index in indices:
            run = Run(pipeline, Draw({}, index), self.comparator(index)).execute()
            outcome = outcomes[index] = verdict(run)
            if run.error or not (outcome.failed or run.inner):
                cause = outcome.message or run.no_inner
                return [{"left_out": "does not build or run", "cause": cause}]
            peers[index] = self._peers(run.got, run.native)
        # As in a check, an output that drowns in noise fails only if it does so on every input.
        drowned = never_clear([outcome for outcome in outcomes.values() if not outcome.failed])
        final = {index: own if own.failed else drowned or own for index, own in outcomes.items()}
        return [
            {
                "input": index,
                "alarms": {"parity": outcome.failed, **peers[index]},
                "stage": outcome.stage,
                "cause": outcome.message,
                "metrics": {name: dict(metrics) for name, metrics in outcome.metrics.items()},
                "blocks": outcome.blocks and outcome.blocks.model_dump(mode="json"),
            }
            for index, outcome in final.items()
        ]

    def faulty(self, planted: Planted, comparator: Comparator, honest: Tensors) -> Row:
        """Whether a fault is caught, and in which block. ``honest`` has the right engine's tensors.

        Only the engine with its blocks exposed is built, and its outputs stand for the plain one's.
        A block whose tensors are the honest engine's, bit for bit, is not judged again.
        """
        build, precision = self.build, self._task.precision
        inner = self.damaged(planted, comparator)
        changed = {n for n, v in inner.items() if not np.array_equal(v, honest[n], equal_nan=True)}
        if not changed:
            return {"left_out": "changes no tensor"}
        tensors = {**comparator.feeds, **inner}
        judge = BlockJudge(build.expected, precision, comparator.tolerance(precision))
        judged, found = judge.until_wrong(tensors, apart=inner.keys() - changed)
        wrong = judged[-1] if found else None
        got, native = comparator.renamed(inner), comparator.emulation(build.source, "fp32").outputs
        caught = wrong is not None or self._wrong_outputs(comparator, got, native)
        nodes = block_nodes(build.source.network, wrong.tensor, tensors) if wrong else []
        return {
            "alarms": {"parity": caught, **self._peers(got, native)},
            "right_block": any(planted.tensor in node.output for node in nodes),
            "block": wrong.model_dump(mode="json") if wrong else None,
        }

    def _wrong_outputs(self, comparator: Comparator, got: Tensors, native: Tensors) -> bool:
        """Wrong outputs catch nothing if the honest engine's fail as well."""
        if self._outputs_tell is None:
            honest = self.build.run(self.build.engine, comparator)
            self._outputs_tell = self.build.compare(comparator, honest, native).agrees
        return self._outputs_tell and not self.build.compare(comparator, got, native).agrees

    def damaged(self, planted: Planted, comparator: Comparator) -> Tensors:
        """The tensors of an engine that is built from the damaged model."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            graph, folder = Interpreter(Network(planted.model)), Path(name)
            with closing(OnnxBuild(graph, folder, self.target, self._recipe, folder)) as build:
                build.cuts = [*self.build.exposed.cuts] if self.build.exposed else []
                if build.quantised:  # other scales alone would give the fault away
                    build.ranges = self.build.ranges
                return build.inner_tensors(comparator, general=False)

    def _peers(self, got: Tensors, native: Tensors) -> dict[str, bool]:
        return peer_alarms(got, native, self._task.precision)

    def rows(self) -> Iterator[Row]:
        """One for each input and for each fault that the model has a layer for."""
        yield from self.honest(self._task.inputs)
        comparator, done, honest = self.comparator(0), {*self._task.done}, None
        for kind, depth in self._task.faults:
            planted = plant(self.model.interpreter.network.model, kind, depth)
            if planted is None or (kind, planted.tensor) in done:
                continue  # a kind that fits few layers meets one of them at several depths
            done.add((kind, planted.tensor))
            honest = honest or self.build.inner_tensors(comparator, general=False)
            try:
                row = self.faulty(planted, comparator, honest)
            except StageError as error:
                row = {"left_out": "does not build or run", "cause": str(error)[:300]}
            yield {"fault": kind, "depth": depth, "tensor": planted.tensor, **row}


def _rows(task: Task, deadline: float) -> Iterator[Row]:
    """The task's rows, for as long as there is time."""
    if time.time() > deadline:
        return
    with tempfile.TemporaryDirectory() as scratch:
        bench, started = Bench(task, Path(scratch)), time.time()
        runtime = bench.target.runtime
        shared = {
            "case": task.folder.name,
            "runtime": runtime.title,
            "device": runtime.device,
            "precision": task.precision,
            "fault": None,
        }
        try:
            for row in bench.rows():
                yield shared | row | {"seconds": round(time.time() - started, 1)}
                if (started := time.time()) > deadline and row.get("fault"):
                    return
        except (StageError, UnsupportedError) as error:
            yield shared | {"left_out": "does not build or run", "cause": str(error)[:300]}
        finally:
            bench.build.close()


def measure(task: Task, out: Path, deadline: float) -> None:
    """Append the task's rows to a file that other processes write to as well."""
    with threadpool_limits(1):
        for row in _rows(task, deadline):
            with FileLock(f"{out}.lock"), out.open("a", encoding="utf-8") as file:
                print(json.dumps(row), file=file)
