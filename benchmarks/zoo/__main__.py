"""How many faults are caught in trained models, and at how many false alarms?

python -m benchmarks.zoo.make MODELS
python -m benchmarks.zoo measure MODELS OUT.jsonl --precision fp16 --env tensorrt=tensorrt-rtx
python -m benchmarks.zoo score OUT.jsonl [MORE.jsonl ...]
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.zoo.faults import DEPTHS, FAULTS
from benchmarks.zoo.measure import Task, measure
from benchmarks.zoo.models import MODELS
from benchmarks.zoo.scores import score
from parity.names import choose
from parity.precisions import PRECISIONS

_INPUTS_EACH, _KINDS_EACH = 10, 3
"""A task's share of the work. Each task builds the honest engine again."""


def _tasks(first: Task, inputs: int, faults: bool) -> Iterator[Task]:
    """A model gets the kinds of fault that belong to its own half."""
    place = first.folder, first.target, first.environments, first.precision
    half = MODELS[first.folder.name].half
    kinds = [kind for kind, fault in FAULTS.items() if fault.half == half and faults]
    for start in range(0, inputs, _INPUTS_EACH):
        yield Task(*place, inputs=range(inputs)[start : start + _INPUTS_EACH])
    for start in range(0, len(kinds), _KINDS_EACH):
        yield Task(*place, faults=[*product(kinds[start : start + _KINDS_EACH], DEPTHS)])


def measure_all(
    models: Path,
    out: Path,
    precision: Annotated[list[str], typer.Option()],
    model: Annotated[list[str] | None, typer.Option(help="A name, or a half.")] = None,
    env: Annotated[list[str] | None, typer.Option()] = None,
    target: str = "tensorrt",
    inputs: int = 20,
    faults: bool = True,
    seconds: float = float("inf"),
    processes: int = os.cpu_count() or 1,
) -> None:
    """Add a line to OUT for each run of an honest engine, and for each planted fault."""
    chosen = [m.name for m in MODELS.values() if not model or {m.name, m.half} & {*model}]
    chosen.sort(key=lambda name: -(models / name / "model.onnx").stat().st_size)
    precisions = [choose("precision", name, PRECISIONS) for name in precision]
    wholes = (Task(models / n, target, (*(env or ()),), p) for p in precisions for n in chosen)
    tasks = [task for whole in wholes for task in _tasks(whole, inputs, faults)]
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        running = [pool.submit(measure, task, out, time.time() + seconds) for task in tasks]
    score([out])
    for finished in running:
        finished.result()


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)
    app.command("measure")(measure_all)
    app.command()(score)
    app()
