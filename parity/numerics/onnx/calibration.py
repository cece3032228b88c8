"""Finding the range of each tensor that is to be quantised."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Collection, Sequence

import numpy as np

from parity.arrays import Array, Tensors
from parity.names import Method
from parity.numerics.metrics import peak
from parity.numerics.onnx.interpreter import Interpreter


def calibrate(
    interpreter: Interpreter,
    tensors: Collection[str],
    batches: Sequence[Tensors],
    *,
    method: Method,
    percentile: float,
) -> dict[str, float]:
    """The magnitude at which each tensor saturates."""
    ranges = dict.fromkeys(tensors, 0.0)
    collector = None
    if method != "max":
        from onnxruntime.quantization.calibrate import HistogramCollector

        collector = HistogramCollector(method, True, 1024, 256, percentile, "same")
    with contextlib.redirect_stdout(io.StringIO()):  # the collector narrates its work
        for batch in batches:
            values = interpreter.run(batch, watch=tensors)
            finite = {name: values[name][np.isfinite(values[name])] for name in tensors}
            ranges = {name: max(ranges[name], peak(finite[name])) for name in tensors}
            if collector and tensors:
                collector.collect({name: [_counted(finite[name], method)] for name in tensors})
        if collector and tensors:
            found = collector.compute_collection_result()
            ranges = {name: peak(np.array(found[name][:2])) for name in tensors}
    return ranges


def _counted(values: Array, method: Method) -> Array:
    # The zeros after a ReLU are exact at any scale, and would only pull the entropy's range in.
    return values[values != 0] if method == "entropy" and values.any() else values
