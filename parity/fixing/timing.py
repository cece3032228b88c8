"""Timing an item's engine without checking it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from parity.case.item import Item
from parity.checking.checker import Checker
from parity.checking.execution import build_engine, export_to_onnx, run_engine
from parity.checking.pipeline import Route
from parity.precisions import Precision
from parity.sampling.draws import Draw
from parity.targets.latency import Latency


def widest(checker: Checker, item: Item) -> Precision:
    """The widest precision at which the item's target runs its model."""
    if (own := checker.model_source(item).precision) != "fp32":
        return own
    return "tf32" if checker.target(item.target, item).ignores_tf32_flag else "fp32"


@contextmanager
def stopwatch(checker: Checker, item: Item) -> Iterator[Callable[[], Latency | None]]:
    """Builds the engine, and gives what times it on the first inputs. Raises as a stage does."""
    source = checker.model_source(item)
    item, draw = replace(item, case=source.case), Draw(source.case.example)
    with tempfile.TemporaryDirectory(dir=checker.temporary) as folder:
        target = checker.target(item.target, item)
        route = Route(item, checker.settings, target, checker.pool, Path(folder))
        run = route.run(source.model(route.planner, draw), draw)
        with closing(run.build):
            if error := run.execute([export_to_onnx, build_engine, run_engine]).error:
                raise error
            yield lambda: run.build.latency(run.comparator)
