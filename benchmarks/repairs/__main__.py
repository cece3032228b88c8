"""Does `parity fix` repair real models, and how does that compare with AutoCast?

python -m benchmarks.repairs.make MODELS
python -m benchmarks.repairs measure MODELS OUT.jsonl [--part models|faults|int8] [--model NAME]
python -m benchmarks.repairs tables OUT.jsonl
"""

from __future__ import annotations

import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from multiprocessing import connection, get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.repairs import faults
from benchmarks.repairs.measure import Row, Task, checked, run, timed
from benchmarks.repairs.tables import FORMS, tables

PARTS = ("int8", "models", "faults")
_INT8_THREADS = 6
_TIMING_SHARE = 0.15


def _tasks(part: str, models: Path, common: Task, top1: float, legacy: str) -> Iterator[Task]:
    """The slowest first."""
    common = replace(common, part=part)
    if part == "int8":
        share = max((os.cpu_count() or 1) // _INT8_THREADS, 1)
        own = replace(common, folder=models / "resnet50", precision="int8", environment=legacy)
        yield replace(own, metrics=(f"top1:{top1}",), share=share)
    elif part == "models":
        folders = [path.parent for path in models.glob("*/autocast.onnx")]
        folders.sort(key=lambda folder: -(folder / "model.onnx").stat().st_size)
        yield from (replace(common, folder=f, form=form) for form in FORMS[::-1] for f in folders)
    else:
        for fault, precision in faults.FAULTS.items():
            faults.write(fault, folder := common.work / fault)
            for form in ("parity", "plain"):
                yield replace(common, folder=folder, form=form, precision=precision)


def _in_processes(
    step: Callable[[Task], Row], tasks: Sequence[Task], out: Path, processes: int, end: float
) -> None:
    """A task that crashes, or that is still running at the ``end``, costs only its own row."""
    context, waiting = get_context("forkserver"), [*tasks]
    context.set_forkserver_preload(["benchmarks.repairs.measure"])
    running: dict[BaseProcess, Task] = {}
    while (waiting or running) and time.monotonic() < end:
        while waiting and len(running) < processes:
            started = context.Process(target=run, args=(step, waiting[0], out), daemon=True)
            started.start()
            running[started] = waiting.pop(0)
        connection.wait([process.sentinel for process in running], 1)
        for process in [own for own in running if own.exitcode is not None]:
            task = running.pop(process)
            print(f"{step.__name__} {task.folder.name}, {task.form}", flush=True)
            if process.exitcode:
                task.record(out, {f"{step.__name__} failed": f"exit status {process.exitcode}"})
    for task in (*running.values(), *waiting):
        task.record(out, {f"{step.__name__} failed": "time ran out"})
    for process in running:
        if process.pid and process.is_alive():
            os.kill(process.pid, signal.SIGINT)  # on which it stops its workers
    for process in running:
        process.join(3)
        process.kill()


def measure(
    models: Path,
    out: Path,
    part: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model or a fault.")] = None,
    env: Annotated[str, typer.Option(help="As in parity check.")] = "tensorrt=tensorrt-rtx",
    int8_env: str = "tensorrt=tensorrt-8.5",
    top1: Annotated[float, typer.Option(help="The agreement that int8 has to reach.")] = 0.8,
    seconds: Annotated[float, typer.Option(help="When to stop, and print what is known.")] = 3600,
    processes: int = max((os.cpu_count() or 1) * 3 // 4, 1),
) -> None:
    """Add lines to OUT as they are known. The engines are timed last, on a quiet GPU."""
    if unknown := sorted({*(part or ())} - {*PARTS}):
        raise typer.BadParameter(f"no part {unknown[0]}; there are {', '.join(PARTS)}")
    end = time.monotonic() + seconds
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    with tempfile.TemporaryDirectory() as work:
        common = Task("", models, "parity", "fp16", Path(work), env, share=processes)
        each = (_tasks(n, models.absolute(), common, top1, int8_env) for n in part or PARTS)
        tasks = [task for own in each for task in own if not model or task.folder.name in model]
        _in_processes(checked, tasks, out, processes, end - _TIMING_SHARE * seconds)
        ready = [task for task in tasks if task.part != "faults" and task.file.exists()]
        ready += [replace(task, form="widest") for task in ready if task.part == "int8"]
        ready.sort(key=lambda task: task.part == "int8")  # whose builder may take the GPU
        _in_processes(timed, ready, out, max(processes // 2, 1), end)
    tables(out)


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)
    app.command()(measure)
    app.command()(tables)
    app()
