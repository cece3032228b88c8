"""Runs in a worker: timing work on the GPU with CUDA events, and noticing other work on it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from parity.targets.tensorrt.cuda import Buffer, Stopwatch, enqueue_pause

_WARM_UP_SECONDS = 0.1
_ROUNDS, _ROUND_SECONDS = 8, 0.03
_PAUSES_MS = (1, 2, 4, 8, 16)
_PROBE_BYTES = 256 << 20
_PROBE_MS = 6.0  # several of the time slices in which the driver shares a GPU
_DISTURBED = 1.25


class _Timed(NamedTuple):
    ms: float
    enqueued_ahead: bool


def timed(enqueue: Callable[[], object]) -> dict[str, Any]:
    """The milliseconds of each run of some work, and whether the GPU was ``shared`` throughout.

    The work is timed in rounds. A round counts if the GPU was free just before and just after it.
    If that is so for fewer than half, it was shared, and all count.

    A CPU may launch a small model's kernels more slowly than the GPU runs them, and slower still
    when it is busy. So the GPU waits until all of a run has been enqueued, and a run for which
    it did not wait long enough is left out, unless that is so for all.
    """
    watch, probe = Stopwatch(), Buffer()
    _repeated(watch, enqueue, _WARM_UP_SECONDS, 0)
    pause = next((ms for ms in _PAUSES_MS if _is_enough(watch, enqueue, ms)), _PAUSES_MS[0])
    free, rounds = [_is_free(watch, probe)], []
    for _ in range(_ROUNDS):
        rounds.append(_repeated(watch, enqueue, _ROUND_SECONDS, pause))
        free.append(_is_free(watch, probe))
    quiet = [own for index, own in enumerate(rounds) if free[index] and free[index + 1]]
    shared = len(quiet) < _ROUNDS / 2
    runs = [run for own in (rounds if shared else quiet) for run in own]
    times = [run.ms for run in runs if run.enqueued_ahead] or [run.ms for run in runs]
    return {"times": times, "shared": shared}


def _is_enough(watch: Stopwatch, enqueue: Callable[[], object], pause: int) -> bool:
    """No pause is enough for an engine that waits for one of its own results, such as a shape."""
    runs = _repeated(watch, enqueue, _ROUND_SECONDS, pause)
    return sum(run.enqueued_ahead for run in runs) > len(runs) / 2


def _repeated(
    watch: Stopwatch, enqueue: Callable[[], object], seconds: float, pause: int
) -> list[_Timed]:
    times: list[_Timed] = []
    end = time.monotonic() + seconds
    while len(times) < 2 or time.monotonic() < end:
        enqueue_pause(pause)
        times.append(_Timed(watch.time(enqueue), watch.enqueued_ahead))
    return times


def _is_free(watch: Stopwatch, probe: Buffer) -> bool:
    """One fill fits into a time slice. Many in a row take longer each if others get slices too."""

    def fill(times: int) -> None:
        for _ in range(times):
            probe.enqueue_fill(_PROBE_BYTES)

    one = min(watch.time(lambda: fill(1)) for _ in range(5))
    count = max(math.ceil(_PROBE_MS / one), 2)
    many = watch.time(lambda: fill(count))
    return many < _DISTURBED * count * one
