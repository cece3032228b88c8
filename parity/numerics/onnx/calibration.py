"""Finding the range of each tensor that is to be quantised.

Histograms are made in a second pass, once each tensor's peak is known. ONNX Runtime's collector
takes its bin width from the first batch, so one dark image there makes it run out of memory.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from parity.arrays import Array, Tensors
from parity.names import Method
from parity.numerics.metrics import peak
from parity.numerics.onnx.interpreter import Interpreter

_BINS = 2048
_LEVELS = 128

# Entropy also looks good when nearly all values are clipped into one bin, so it keeps this many.
_LEAST_PERCENTILE = 99.0


def calibrate(
    interpreter: Interpreter,
    tensors: Collection[str],
    batches: Sequence[Tensors],
    *,
    method: Method,
    percentile: float,
) -> dict[str, float]:
    """The magnitude at which each tensor saturates."""

    def magnitudes() -> Iterator[tuple[str, Array]]:
        for batch in batches:
            values = interpreter.run(batch, watch=tensors)
            for name in tensors:
                yield name, np.abs(values[name][np.isfinite(values[name])])

    peaks = dict.fromkeys(tensors, 0.0)
    for name, values in magnitudes():
        peaks[name] = max(peaks[name], peak(values))
    if method == "max":
        return peaks
    counts = {name: np.zeros(_BINS) for name in tensors if peaks[name]}
    for name, values in magnitudes():
        if name in counts:
            # The zeros after a ReLU are exact at any scale, and would only pull the range in.
            counts[name] += np.histogram(values[values > 0] / peaks[name], _BINS, (0, 1))[0]
    for name, histogram in counts.items():
        kept = _entropy(histogram) if method == "entropy" else _holding(histogram, percentile)
        peaks[name] *= kept / _BINS
    return peaks


def _holding(histogram: Array, percentile: float) -> int:
    """The number of bins that hold this share of the values."""
    running = np.cumsum(histogram)
    return int(np.searchsorted(running, running[-1] * (percentile / 100))) + 1


def _entropy(histogram: Array) -> int:
    """The number of bins at which clipping and rounding together lose the least information."""
    least = max(_holding(histogram, _LEAST_PERCENTILE), _LEVELS)
    return min(range(_BINS, least - 1, -1), key=lambda kept: _divergence(histogram, kept))


def _divergence(histogram: Array, kept: int) -> float:
    """The Kullback-Leibler divergence of the first bins, merged into levels, from all of them."""
    clipped = histogram[:kept].copy()
    clipped[-1] += histogram[kept:].sum()
    used, level = clipped > 0, np.arange(kept) * _LEVELS // kept
    share = np.bincount(level, histogram[:kept]) / np.maximum(np.bincount(level, used), 1)
    merged = np.maximum(share[level[used]], 0.5)  # an empty level would make it infinite
    p, q = clipped[used] / clipped.sum(), merged / merged.sum()
    return float(np.sum(p * np.log(p / q)))
