"""How many faults are caught in trained models, and at how many false alarms?

python -m benchmarks.zoo.make MODELS
python -m benchmarks.zoo measure MODELS OUT.jsonl --precision fp16 --env tensorrt=tensorrt-rtx
python -m benchmarks.zoo score OUT.jsonl [MORE.jsonl ...]
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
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

_INPUTS_EACH = 20


def _turn(whole: Task, turn: int, inputs: int, faults: bool) -> Iterator[Task]:
    """A share of the inputs, and each kind of fault of the model's half at one of its depths.

    All models take a turn before the next begins, so a run that is cut short is a fair sample.
    """
    half = MODELS[whole.folder.name].half
    kinds = [kind for kind, fault in FAULTS.items() if fault.half == half]
    first = [*MODELS].index(whole.folder.name) + turn
    depths = [[*DEPTHS][(first + index) % len(DEPTHS)] for index in range(len(kinds))]
    if faults and turn < len(DEPTHS):
        yield replace(whole, faults=[*zip(kinds, depths, strict=True)])
    if share := range(inputs)[turn * _INPUTS_EACH :][:_INPUTS_EACH]:
        yield replace(whole, inputs=share)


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
    wholes = [Task(models / n, target, (*(env or ()),), p) for n in chosen for p in precisions]
    turns = range(max(len(DEPTHS), math.ceil(inputs / _INPUTS_EACH)))
    tasks = [task for turn in turns for one in wholes for task in _turn(one, turn, inputs, faults)]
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
