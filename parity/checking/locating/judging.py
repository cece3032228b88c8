"""Judging inner tensors, which may do things that an output may not."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from parity.arrays import Array, Tensors
from parity.formats import FP16
from parity.numerics.compare import ALL_RUNS, FIRST_RUNS, Spread, compare
from parity.numerics.discrete import OutputRule
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.layerwise import Narrowing
from parity.numerics.onnx.noise import Emulation
from parity.numerics.tolerances import Tolerance
from parity.precisions import QUANTISED, Precision

# The noise of a tensor of this many elements hardly changes from run to run. So an error of this
# many times the tolerance is settled without the later runs, which take long in a deep graph.
_MANY, _GROSS = 1000, 20
_MOST_HELD = 24_000_000
"""The elements of all runs together. Outputs of millions of elements get fewer runs."""


def sound_runs(emulation: Emulation, output: str, count: int) -> Spread:
    """So many runs in which the output stayed finite, or else all that there are.

    A mask at the very end of float32's range is rounded to infinity in some runs, and the NaNs
    that follow tell nothing of the noise.
    """
    for runs in range(count, ALL_RUNS + 1):
        spread = emulation.spread(output, runs)
        lost = ~np.isfinite(spread.plain)
        sound = [run for run in spread.runs if (np.isfinite(run) | lost).all()]
        if len(sound) >= count:
            return Spread(spread.plain, sound)
    return Spread(spread.plain, sound or spread.runs)


@dataclass(frozen=True)
class _Capped:
    emulation: Emulation
    most: int
    costly = False

    def spread(self, output: str, runs: int) -> Spread:
        return sound_runs(self.emulation, output, min(runs, self.most))

    def scores(self, output: str, runs: int) -> tuple[Spread, int]:
        return self.emulation.scores(output, min(runs, self.most))


def mismatches(
    got: Tensors,
    graph: Interpreter,
    feeds: Tensors,
    precision: Precision,
    row: Tolerance,
    rules: Mapping[str, OutputRule],
    thorough: bool,
) -> dict[str, str]:
    """How each of the graph's outputs differs by more than the precision explains."""
    emulation = Emulation(graph, feeds, precision)
    size = sum(value.size for value in emulation.outputs.values())
    noise = _Capped(emulation, min(max(_MOST_HELD // (size or 1), FIRST_RUNS), ALL_RUNS))
    narrow = cache(lambda: Narrowing(graph, precision, {}).run(feeds, ()))
    found = {}
    for name, want in emulation.outputs.items():
        ours = _as_wanted(got[name], want) if name in got else None
        if ours is not None and precision == "fp16":
            ours = _overflow_excused(ours, want, narrow, name)
        pair = ({} if ours is None else {name: ours}), {name: want}
        verdict = compare(*pair, row, _Capped(emulation, FIRST_RUNS), rules)
        if verdict.agrees:
            continue
        gross = name in verdict.metrics and verdict.metrics[name].used > _GROSS
        steady = want.size >= _MANY and want.dtype.kind == "f" and precision not in QUANTISED
        if thorough or not (gross and steady):
            verdict = compare(*pair, row, noise, rules)
        mismatch = verdict.mismatch
        if mismatch is None or mismatch.kind == "ceiling":  # rounding explains the latter
            continue
        discrete = mismatch.kind == "shape" or (want.dtype.kind != "f" and name not in rules)
        if not (discrete and _rounding_changes(noise, name, mismatch.kind == "shape")):
            found[name] = mismatch.message
    return found


def _as_wanted(got: Array, want: Array) -> Array:
    """The emulator widens narrow floats, and TensorRT before release 10 narrows int64."""
    return got.astype(want.dtype, copy=False) if got.dtype.kind == want.dtype.kind else got


def _overflow_excused(got: Array, want: Array, narrow: Callable[[], Tensors], name: str) -> Array:
    """Put right what fp16 is bound to lose. A mask overflows, or saturates, on purpose."""
    if want.dtype.kind != "f" or got.shape != want.shape:
        return got
    with np.errstate(invalid="ignore"):
        lost = (np.abs(want) > FP16.largest) & (got * np.sign(want) >= FP16.largest)
    if not (np.isfinite(got) | lost).all() and narrow()[name].shape == want.shape:
        lost |= ~np.isfinite(got) & ~np.isfinite(narrow()[name])
    return np.where(lost, want, got)


def _rounding_changes(noise: _Capped, name: str, in_shape: bool) -> bool:
    """Whether rounding alone changes the tensor's shape, or a position or comparison in it."""
    spread = noise.spread(name, ALL_RUNS)
    if len(noise.emulation.spread(name, noise.most).runs) < noise.most:
        return True
    return not in_shape and any(not np.array_equal(run, spread.plain) for run in spread.runs)
