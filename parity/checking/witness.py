"""Deciding whether an export is right, when something after it has gone wrong."""

from __future__ import annotations

import sys
from collections.abc import Callable

from parity.arrays import Tensors
from parity.checking.outcome import Outcome, mismatch
from parity.environments.pool import Pool
from parity.environments.specs import EnvironmentSpec
from parity.environments.worker import Worker, WorkerError
from parity.frameworks.native import Export
from parity.numerics.compare import Comparison, Departure
from parity.targets.onnxruntime.target import OnnxRuntime

_ARBITER = "parity.checking.arbiter"
_WHAT = "the exported graph differs from the native model"


def export_fault(
    pool: Pool,
    export: Export,
    feeds: Tensors,
    native: Tensors,
    against_native: Callable[[Tensors], Comparison],
    *,
    compared: bool,
) -> Outcome | None:
    """What is wrong with the export, or None if it computes the native result.

    ONNX Runtime is asked first since it is fast. It has faults of its own, so only ONNX's
    reference evaluator can convict the exporter, and on shapes the opset's formulas overrule both.
    """
    specified = _specified_shapes(pool, export, feeds)
    if wrong := _shape_fault(specified, export, native):
        return mismatch("export", _WHAT, wrong, compared=compared)

    witness = _on_onnxruntime(pool, export, feeds)
    first = None if isinstance(witness, WorkerError) else against_native(witness)
    if first and first.agrees:
        return None
    shapeless = first is None or (first.departure and first.departure.kind == "shape")
    if shapeless and (broken := _violation(pool, export, feeds)):
        seen = "gives it another shape" if first else f"refuses it: {witness}"
        cause = f"the export breaks its opset: {broken}\nONNX Runtime {seen}"
        return Outcome("error", "export", cause, compared=compared)
    try:
        results = _arbiter(pool).call(f"{_ARBITER}:evaluate", path=str(export.path), feeds=feeds)
        second = against_native(export.results(results))
    except WorkerError:
        if first is None:
            cause = f"neither ONNX Runtime nor ONNX's reference evaluator runs it: {witness}"
            return Outcome("error", "export", cause, compared=compared)
        note = " (on ONNX Runtime; ONNX's reference evaluator cannot run it)"
        return mismatch("export", _WHAT + note, first, compared=compared)
    found = second.departure
    if found is None or (found.kind == "shape" and export.outputs[found.output] in specified):
        return None
    return mismatch("export", _WHAT, second, compared=compared)


def unspecified_shape(
    pool: Pool, export: Export, feeds: Tensors, results: Tensors
) -> Comparison | None:
    """The departure of a result whose shape is not what the opset's formulas give."""
    return _shape_fault(_specified_shapes(pool, export, feeds), export, results)


def _arbiter(pool: Pool) -> Worker:
    return pool.get("onnx", EnvironmentSpec(interpreter=sys.executable), _ARBITER).worker


def _specified_shapes(pool: Pool, export: Export, feeds: Tensors) -> dict[str, list[int]]:
    shapes = {name: value.shape for name, value in feeds.items()}
    try:
        call = f"{_ARBITER}:specified_shapes"
        return dict(_arbiter(pool).call(call, path=str(export.path), shapes=shapes))
    except WorkerError:
        return {}


def _violation(pool: Pool, export: Export, feeds: Tensors) -> str | None:
    shapes = {name: value.shape for name, value in feeds.items()}
    try:
        cause = _arbiter(pool).call(f"{_ARBITER}:violation", path=str(export.path), shapes=shapes)
    except WorkerError:
        return None
    return str(cause).partition("\n")[0] if cause else None


def _shape_fault(
    specified: dict[str, list[int]], export: Export, native: Tensors
) -> Comparison | None:
    for name, want in native.items():
        shape = specified.get(export.outputs[name], list(want.shape))
        if shape != list(want.shape):
            message = f"has shape {shape} by the opset's formulas, wanted {list(want.shape)}"
            return Comparison(departure=Departure(output=name, kind="shape", message=message))
    return None


def _on_onnxruntime(pool: Pool, export: Export, feeds: Tensors) -> Tensors | WorkerError:
    try:
        session = OnnxRuntime(pool, None).load(export.path)
        try:
            return export.results(session.run(feeds))
        finally:
            session.close()
    except WorkerError as error:
        return error
