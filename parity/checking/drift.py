"""Summarising an engine's result on the first input, so that a later run can see it drift."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from parity.arrays import Array, Tensors
from parity.checking.execution import Run
from parity.numerics.compare import FIRST_RUNS, Noise
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.sketch import sketch
from parity.precisions import Precision
from parity.results.baseline import Baseline, BaselineOutput

_FEW_VALUES = 1000
_RUNS_FOR_FEW = 8


def _distance(one: Array, other: Array) -> float:
    if one.shape != other.shape:
        return 0.0
    with np.errstate(invalid="ignore"):
        difference = one.astype(np.float64) - other
    return float(np.linalg.norm(difference[np.isfinite(difference)]))


def _noise(source: Noise, name: str, size: int) -> float:
    spread = source.spread(name, FIRST_RUNS if size > _FEW_VALUES else _RUNS_FOR_FEW)
    return max((_distance(run, spread.plain) for run in spread.runs), default=0.0)


def baseline(
    run: Run, graph: Interpreter, precision: Precision, repeats: Sequence[Tensors]
) -> Baseline:
    """Summarise the outputs. ``repeats`` are this engine's other results on the same inputs."""
    build, got, native = run.build, run.got, run.native
    fp32, own = run.comparator.emulation(graph, "fp32"), build.noise(run.comparator, precision)
    found = {}
    for name in native:
        value = got[name]
        floats = value.dtype.kind == "f"
        kernel_noise = _noise(own, name, value.size) if floats else None
        if floats and build.recipe.calibrator:  # another build may quantise other tensors
            kernel_noise = max(kernel_noise or 0.0, 2 * _distance(value, native[name]))
        found[name] = BaselineOutput(
            shape=value.shape,
            got=sketch(value),
            native=sketch(native[name]),
            fp32_noise=_noise(fp32, name, value.size) if floats else 0.0,
            rebuild_noise=max((_distance(again[name], value) for again in repeats), default=0.0),
            kernel_noise=kernel_noise,
        )
    timed = build.target and build.target.times_kernels
    return Baseline(outputs=found, kernels=build.inspection.kernels if timed else None)
