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
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.zoo.faults import DEPTHS, FAULTS
from benchmarks.zoo.measure import Row, Task, measure
from benchmarks.zoo.models import MODELS
from benchmarks.zoo.scores import read_rows, score
from parity.names import choose
from parity.precisions import PRECISIONS


def _tasks(whole: Task, inputs: int, faults: bool, rows: list[Row]) -> Iterator[Task]:
    """What the ``rows`` lack of one model's honest inputs, and of its half's kinds of fault."""
    name = whole.folder.name
    own = [row for row in rows if (row["case"], row["precision"]) == (name, whole.precision)]
    if any("left_out" in row and not row["fault"] for row in own):
        return
    if missing := sorted({*range(inputs)} - {row.get("input") for row in own}):
        yield replace(whole, inputs=missing)
    kinds = [kind for kind, fault in FAULTS.items() if fault.half == MODELS[name].half]
    # Every kind has one depth before any has two, so a run that is cut short is a fair sample.
    depths = [*DEPTHS] * (len(kinds) + 1)
    turns = (zip(kinds, depths[turn:], strict=False) for turn in range(len(DEPTHS)))
    done = [(row["fault"], row["tensor"]) for row in own if row["fault"]]
    if faults:
        yield replace(whole, faults=[pair for turn in turns for pair in turn], done=done)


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
    """Add a line to OUT for each run of an honest engine, and for each planted fault.

    OUT is for one runtime. What it has already is not measured again.
    """
    chosen = [m.name for m in MODELS.values() if not model or {m.name, m.half} & {*model}]
    chosen.sort(key=lambda name: -(models / name / "model.onnx").stat().st_size)
    precisions = [choose("precision", name, PRECISIONS) for name in precision]
    wholes = [Task(models / n, target, (*(env or ()),), p) for n in chosen for p in precisions]
    rows = read_rows([out] * out.exists())
    tasks = [task for whole in wholes for task in _tasks(whole, inputs, faults, rows)]
    tasks.sort(key=lambda task: not task.inputs)  # those lose the most if they are cut short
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
