"""Running a graph in float64 with NumPy alone."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from parity.arrays import Array, Tensors
from parity.graph.resolve import TO_NCHW, TO_NHWC, Graph
from parity.graph.weights import Weights


def reference(
    graph: Graph, weights: Weights, feeds: Tensors, stored: Callable[[Array], Array] | None = None
) -> Tensors:
    """The graph's outputs, computed and returned in float64 where they are floating point.

    ``stored`` is applied to each node's result.
    """
    values = {name: _widened(value) for name, value in feeds.items()}
    last_use = {name: step for step in graph.steps for name in step.node.inputs}
    for step in graph.steps:
        inputs = [values[name] for name in step.node.inputs]
        if step.transposed:
            inputs = [value.transpose(TO_NCHW) for value in inputs]
        own = {name: _widened(value) for name, value in weights[step.node.name].items()}
        with np.errstate(all="ignore"):
            result = step.op.compute(inputs, own)
            result = stored(result) if stored else result
        values[step.node.name] = result.transpose(TO_NHWC) if step.transposed else result
        for name in set(step.node.inputs).difference(graph.outputs):
            if last_use[name] is step:
                del values[name]
    return {name: values[name] for name in graph.outputs}


def _widened(value: Array) -> Array:
    return value.astype(np.float64) if value.dtype.kind == "f" else value
