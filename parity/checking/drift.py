"""Summarising an engine's result on the first input, so that a later run can see it drift."""

from __future__ import annotations

import math
from collections.abc import Sequence

from parity.arrays import Array, Tensors
from parity.checking.execution import Run
from parity.numerics.compare import FIRST_RUNS, Noise
from parity.numerics.limits import signed_error
from parity.numerics.metrics import rms
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.sketch import sketch
from parity.precisions import Precision
from parity.results.baseline import Baseline, BaselineOutput

_FEW_VALUES = 1000
_RUNS_FOR_FEW = 8
_FEWEST_FOR_ONE_RUN = 64
# A costly graph's float32 noise comes from one run, and another may have several times as much.
_WORST_OVER_ONE = 6
_FP32_OVER_FP16 = 1.5 * 2.0**-12  # the error of rounding and summing in the one, over the other


def _distance(one: Array, other: Array) -> float:
    if one.shape != other.shape:
        return 0.0
    return rms(signed_error(one, other)) * math.sqrt(one.size)


def _noise(source: Noise, name: str, runs: int) -> float:
    spread = source.spread(name, runs)
    return max((_distance(run, spread.plain) for run in spread.runs), default=0.0)


def baseline(
    run: Run, graph: Interpreter, precision: Precision, repeats: Sequence[Tensors]
) -> Baseline:
    """Summarise the outputs. ``repeats`` are this engine's other results on the same inputs."""
    build, got, native = run.build, run.got, run.native
    fp32, own = run.comparator.emulation(graph, "fp32"), build.noise(run.comparator, precision)
    found, timed = {}, build.target and build.target.times_kernels
    for name in native:
        value = got[name]
        floats = value.dtype.kind == "f"
        runs = FIRST_RUNS if value.size > _FEW_VALUES else _RUNS_FOR_FEW
        brief = own.costly and value.size >= _FEWEST_FOR_ONE_RUN
        kernel_noise, fp32_noise = None, 0.0
        if floats:  # it counts only where a builder may pick other kernels
            kernel_noise = _noise(own, name, 1 if brief and not timed else runs)
        if kernel_noise and brief and precision == "fp16":
            fp32_noise = _WORST_OVER_ONE * _FP32_OVER_FP16 * kernel_noise
        elif floats:
            fp32_noise = (
                _WORST_OVER_ONE * _noise(fp32, name, 1) if brief else _noise(fp32, name, runs)
            )
        if floats and build.recipe.calibrator:  # another build may quantise other tensors
            kernel_noise = max(kernel_noise or 0.0, 2 * _distance(value, native[name]))
        found[name] = BaselineOutput(
            shape=value.shape,
            got=sketch(value),
            native=sketch(native[name]),
            fp32_noise=fp32_noise,
            rebuild_noise=max((_distance(again[name], value) for again in repeats), default=0.0),
            kernel_noise=kernel_noise,
        )
    return Baseline(outputs=found, kernels=build.inspection.kernels if timed else None)
