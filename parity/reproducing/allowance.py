"""The tolerance of each output, as two numbers that a script can hold."""

from __future__ import annotations

import math

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import EmulationError, UnsupportedError
from parity.numerics.compare import ALL_RUNS, FLOAT_END, Mismatch
from parity.numerics.metrics import peak, rms
from parity.numerics.tolerances import tolerance
from parity.reproducing.scene import Scene
from parity.reproducing.scripts.literals import literal, wrapped
from parity.results.outcome import StageError


def allowed_text(scene: Scene, want: Tensors) -> str:
    """The assignment of ``ALLOWED``."""
    rows = []
    for name, value in scene.judged(want).items():
        bounds = _allowed(scene, name, value)
        largest, typical = map(_number, bounds)
        largest = _tightened(scene.fault.mismatch, value, bounds[0]) or largest
        rows.append(wrapped(f"{literal(scene.labels[name])}: ({largest}, {typical}),", 4) + "\n")
    return f"ALLOWED = {{  # the largest error, and the root-mean-square error\n{''.join(rows)}}}"


def _number(bound: float) -> str:
    return f"{bound:.3g}" if math.isfinite(bound) else "np.inf"


def _tightened(found: Mismatch | None, want: Array, largest: float) -> str | None:
    """A bound for each element, if the one that departed would hide behind much larger ones."""
    if found is None or found.index is None or found.got is None or found.want is None:
        return None
    if found.allowed is None or abs(found.got - found.want) > largest or not want.ndim:
        return None
    if "on average" in found.message:
        return None
    places = f"np.arange({want.size}).reshape({want.shape})"
    place = np.ravel_multi_index(found.index, want.shape)
    return f"np.where({places} == {place}, {_number(found.allowed)}, {_number(largest)})"


def _allowed(scene: Scene, name: str, want: Array) -> tuple[float, float]:
    """The most that any element is allowed, so that a script blames nothing that would pass."""
    if want.dtype.kind != "f":
        return 0.0, 0.0
    row = tolerance(
        "fp32" if scene.upstream else scene.item.precision, *scene.run.comparator.overrides
    )
    row = tolerance("fp32") if scene.upstream and row.exact else row
    ends = np.isfinite(want) & (np.abs(want) > FLOAT_END)  # they set no scale
    finite = np.where(ends, 0, want)[np.isfinite(want)].astype(np.float64)
    if scene.fault.loss:
        return math.inf, (row.loss or 0.0) * rms(finite)
    largest = float(row.ceiling.allowed(np.array(peak(finite)), rms(finite)))
    errors = _rounding_errors(scene, name) if row.noise is not None else None
    if errors is None or row.noise is None:
        return largest, largest
    errors = [np.where(ends, 0, e) if e.shape == ends.shape else e for e in errors]
    largest = min(largest, max(row.noise * max(map(peak, errors)), row.floor * peak(finite)))
    if row.noise_rms is None:
        return largest, largest
    return largest, max(row.noise_rms * max(map(rms, errors)), row.floor * rms(finite))


def _rounding_errors(scene: Scene, name: str) -> list[Array] | None:
    """None if the graph cannot be emulated."""
    run, precision = scene.run, "fp32" if scene.upstream else scene.item.precision
    try:
        graph = run.model.interpreter if scene.upstream else run.build.expected
        spread = run.comparator.emulation(graph, precision).spread(name, ALL_RUNS)
    except (EmulationError, StageError, UnsupportedError):
        return None
    with np.errstate(invalid="ignore"):
        errors = [np.abs(run.astype(np.float64) - spread.plain) for run in spread.runs]
    return [np.where(np.isfinite(error), error, 0.0) for error in errors] or None
