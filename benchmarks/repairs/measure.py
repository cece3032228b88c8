"""One row of a table: a check of one form of a model, or its repair. Each has its own process."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from parity.case.item import Item
from parity.case.settings import Config, Settings
from parity.checking.checker import Checker
from parity.fixing.timing import stopwatch, widest
from parity.numerics.onnx.kinds import MOVEMENT, QUANTISERS
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.widening import wide_nodes
from parity.precisions import Precision
from parity.results.result import Result
from parity.workflows.fix import fix_case
from parity.workflows.function import stated_case

Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """``form`` is ``widest``, ``plain``, ``autocast`` or ``parity``."""

    part: str
    folder: Path
    form: str
    precision: Precision
    work: Path
    """Where repaired models are written."""
    environment: str
    target: str = "tensorrt"
    metrics: tuple[str, ...] = ()
    share: int = 1
    """Of how many that share the machine's cores this is one."""

    @property
    def file(self) -> Path:
        """The graph that is checked."""
        others = {"autocast": self.folder / "autocast.onnx", "parity": self.written}
        return others.get(self.form, self.folder / "model.onnx")

    @property
    def written(self) -> Path:
        """Where the repair goes."""
        return self.work / f"{self.folder.name}.onnx"

    def record(self, out: Path, fields: Row) -> None:
        """Add a line. Later lines for the same task add to earlier ones."""
        row = {"part": self.part, "model": self.folder.name, "form": self.form, **fields}
        with FileLock(f"{out}.lock"), out.open("a") as lines:
            print(json.dumps(row), file=lines)


@contextmanager
def _opened(task: Task, *, repairing: bool = False) -> Iterator[tuple[Checker, Item]]:
    """Every form is compared with the float32 model."""
    model, calibration = task.folder / "model.onnx", task.folder / "calibration.npz"
    settings = Settings(Config().with_environments([task.environment]), blame_export=False)
    options = {
        "inputs": task.folder / "inputs",
        "onnx": None if repairing or task.file == model else task.file,
        "precision": task.precision,
        "target": task.target,
        "metrics": task.metrics,
        "calibration": {"data": str(calibration)} if calibration.exists() else None,
    }
    with (
        Checker(settings, processes=task.share) as checker,
        stated_case(model, checker=checker, **options) as (_, case, name, _),
    ):
        item = Item(name, case, "onnx", task.target, task.precision)
        if task.form == "widest":
            item = replace(item, precision=widest(checker, item))
        yield checker, item


def _described(result: Result) -> Row:
    measured = result.predictions[0] if result.predictions else result
    verdict = result.verdict + f" at {result.stage}" * bool(result.stage)
    predicted = result.predictions and not result.failed
    return {
        "precision": result.precision,
        "verdict": f"{verdict}, {'?' if result.predictions[0].problem else 'pass'} in emulation"
        if predicted
        else verdict,
        "error": max((m.loss or m.relative_l2 for m in measured.metrics.values()), default=None),
        "scores": [*map(str, measured.scores)],
        "message": result.message[:2000],
        "runtime": result.runtime
        and f"{result.runtime.title} on {result.runtime.device or 'no GPU'}",
        "latency": result.latency and result.latency.model_dump(),
    }


def _nodes(task: Task) -> Row:
    """Those that compute on the inputs' values: neither casts, nor reshapes and the like."""
    network = Network.load(task.file)
    live = Counter(node.op_type for node in network.nodes if network.is_live(node))
    nodes = sum(count for op, count in live.items() if op not in MOVEMENT | QUANTISERS)
    return {"nodes": nodes, "fp32": 0 if task.form == "plain" else len(wide_nodes(network))}


def checked(task: Task) -> Row:
    """The verdict on a form of the model, which for ``parity`` is first made."""
    if task.form != "parity":
        with _opened(task) as (checker, item):
            return _described(checker.check(item)) | _nodes(task)
    task.written.unlink(missing_ok=True)
    with _opened(task, repairing=True) as (checker, item):
        started = time.monotonic()
        fixed = fix_case(checker, item.case, item.case_id, task.written)
    row = {"verdict": "not repaired"} if fixed.result is None else _described(fixed.result)
    row |= {
        "seconds": round(time.monotonic() - started, 1),
        "checks": fixed.checks,
        "changes": [[change.action, len(change.nodes)] for change in fixed.changes],
        "text": fixed.text,
    }
    return row | _nodes(task) if fixed.path else row | {"changes": None}


def timed(task: Task) -> Row:
    """The latency, while no other task is timed."""
    with _opened(task) as (checker, item):
        if not checker.has_gpu:
            return {}
        with stopwatch(checker, item) as latency, FileLock(task.work / "timing.lock"):
            tries = (latency() for _ in range(3))
            found = next((own for own in tries if own and not own.shared), None) or latency()
    return {"precision": item.precision, "latency": found and found.model_dump()}


def run(step: Callable[[Task], Row], task: Task, out: Path) -> None:
    """Record what the step finds, or why it does not."""
    started = time.monotonic()
    try:
        row = step(task)
    except KeyboardInterrupt:  # time ran out, which is on record
        return
    except Exception as error:
        row = {f"{step.__name__} failed": f"{type(error).__name__}: {error}"[:2000]}
    task.record(out, row | {f"{step.__name__} in": round(time.monotonic() - started, 1)})
