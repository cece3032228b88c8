"""Asking what a run's ONNX graph should compute: the opset's formulas, and two evaluators.

An export may be invalid enough to crash or hang whatever reads it, so it is read in workers. A
user's ONNX file has run in this process already.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from parity.arrays import Tensors
from parity.checking.execution import Run
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import WorkerError
from parity.errors import EmulationError
from parity.numerics.compare import Comparison, Mismatch
from parity.numerics.onnx import opset
from parity.numerics.onnx.quantise import without_quantisers
from parity.numerics.onnx.specified import Opinion, second_opinion
from parity.targets.base import Request, open_target

Shapes = Mapping[str, list[int]]


def specified_shapes(run: Run) -> Shapes:
    """The outputs' shapes by the formulas of the graph's opset, where those give one."""
    try:
        if run.model.is_onnx:
            found = opset.output_shapes(run.model.interpreter.network, _input_shapes(run))
        else:
            found = _ask(run, "file_output_shapes", shapes=_input_shapes(run))
    except WorkerError:
        return {}
    return {ours: found[name] for ours, name in run.comparator.names.items() if name in found}


def shape_fault(shapes: Shapes, results: Tensors, *, export: bool = False) -> Comparison | None:
    """The first result of another shape. With ``export``, it is the graph that should change."""
    for name, value in results.items():
        if (shape := shapes.get(name, [*value.shape])) != [*value.shape]:
            message = f"has shape {[*value.shape]}, wanted {shape} by the opset's formulas"
            if export:
                message = f"has shape {shape} by the opset's formulas, wanted {[*value.shape]}"
            return Comparison(mismatch=Mismatch(output=name, kind="shape", message=message))
    return None


def broken_rule(run: Run) -> str | None:
    """What the opset forbids in the export, if anything."""
    try:
        rule = _ask(run, "broken_rule", shapes=_input_shapes(run))
    except WorkerError:
        return None
    return str(rule).partition("\n")[0] if rule else None


def on_onnxruntime(run: Run) -> Tensors:
    """The export's result on ONNX Runtime. Raises WorkerError."""
    assert run.pipeline.pool is not None
    path, target = run.model.export.path, open_target("onnxruntime", run.pipeline.pool)
    with closing(target.build(Request(path, path.parent, "fp32", {}))) as session:
        return run.comparator.renamed(session.run(run.comparator.feeds))


def on_evaluator(run: Run) -> Tensors:
    """The export's result on ONNX's reference evaluator. Raises WorkerError."""
    return run.comparator.renamed(_ask(run, "evaluate", feeds=run.comparator.feeds))


def opinion(run: Run, *, of_rounding: bool) -> Opinion:
    """A second opinion on an ONNX file's native result, under the model's names."""
    try:
        found = second_opinion(run.model.interpreter, run.comparator.feeds, of_rounding=of_rounding)
    except EmulationError:  # such as a later node that does not take the corrected shape
        return Opinion()

    def renamed(outputs: Tensors) -> Tensors:
        return {n: v for n, v in run.comparator.renamed(outputs).items() if n in run.native}

    return replace(found, outputs=renamed(found.outputs), otherwise=renamed(found.otherwise))


def unquantised(run: Run) -> Tensors:
    """What a quantised ONNX file computes without its quantisers, from which its loss counts."""
    try:
        found = run.comparator.renamed(
            without_quantisers(run.model.interpreter, run.comparator.feeds)
        )
    except EmulationError:  # such as an op that takes the codes themselves
        return run.native
    floats = (name for name, value in run.native.items() if value.dtype.kind == "f")
    return run.native | {n: found[n] for n in floats if found[n].shape == run.native[n].shape}


def _input_shapes(run: Run) -> dict[str, list[int]]:
    return {name: [*value.shape] for name, value in run.comparator.feeds.items()}


def _ask(run: Run, function: str, **arguments: object) -> Any:
    assert run.pipeline.pool is not None
    own = EnvironmentSpec(interpreter=sys.executable)
    worker = run.pipeline.pool.get("onnx", own, opset.__name__).worker
    return worker.call(f"{opset.__name__}:{function}", path=str(run.model.export.path), **arguments)
