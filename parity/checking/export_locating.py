"""Finding where an export first departs from the framework's own inner tensors.

Exporters rename, fuse and transpose, so tensors are paired by their values and not by their names.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from parity.arrays import Array
from parity.checking.execution import Run
from parity.environments.worker import WorkerError
from parity.errors import EmulationError
from parity.graph.resolve import TO_NCHW, TO_NHWC
from parity.models.base import Inner
from parity.numerics.onnx.interpreter import Compute, Operands
from parity.numerics.onnx.network import writes
from parity.numerics.onnx.origins import module_of, source_of, users_line, within

_SAME = 5e-5
"""The relative L2 distance up to which two float32 computations count as one."""


def first_departure(run: Run, output: str) -> str | None:
    """The module or node of the user's at which the way to this output goes wrong, in words."""
    try:
        inner = run.model.inner(run.draw, run.comparator.inputs)
        if len(inner) < 2:
            return None
        found = _Pairing(run, inner)
    except (EmulationError, WorkerError):
        return None
    network = run.model.interpreter.network
    right = {id(n) for name in found.confirmed for n in network.needed_for(name, found.confirmed)}
    needed = network.needed_for(run.comparator.names[output], ())
    suspects = [node for node in needed if network.is_live(node) and id(node) not in right]
    if any(tensor.reads for tensor in inner):
        first = _by_dataflow(inner, found.matched, output)
        return first and f"the export first goes wrong {_place(first)}"
    for index, tensor in enumerate(inner):
        if index in found.matched:
            continue
        own = [node for node in suspects if within(module_of(node), tensor.maker)]
        alike = [n for n in own if tensor.value.size in map(found.sizes.get, writes(n))]
        if alike:
            line = source_of(alike[0]) and f" ({source_of(alike[0])})"
            return f"the export first goes wrong in {tensor.maker or 'the outermost module'}{line}"
    return None


def _by_dataflow(inner: Sequence[Inner], matched: set[int], output: str) -> Inner | None:
    """A tensor that the export lacks has been fused away, if one that follows from it is there."""
    right, needed = {inner[index].maker for index in matched}, {output}
    for tensor in reversed(inner):
        right.update(tensor.reads if tensor.maker in right else ())
        needed.update(tensor.reads if tensor.maker in needed else ())
    return next((t for t in inner if t.maker in needed - right), None)


def _place(tensor: Inner) -> str:
    place, _, trace = tensor.place.partition("\n")
    line = users_line(trace)
    return place + f" ({line})" * bool(line) or f"at the node {tensor.maker!r}"


class _Pairing:
    """Runs the export, and notes which tensors of either side the other has too."""

    def __init__(self, run: Run, inner: Sequence[Inner]) -> None:
        self.confirmed: set[str] = set()
        self.matched: set[int] = set()
        self.sizes: dict[str, int] = {}
        self._by_size: dict[int, list[tuple[int, Array, float]]] = defaultdict(list)
        for index, tensor in enumerate(inner):
            value = _plain(tensor.value)
            self._by_size[value.size].append((index, value, float(np.linalg.norm(value))))
        run.model.interpreter.run(run.comparator.feeds, self._look)

    def _look(self, node: NodeProto, operands: Operands, compute: Compute) -> Operands:
        results = compute(operands)
        for name, result in zip(writes(node), results, strict=True):
            if isinstance(result, np.ndarray):
                self.sizes[name], value = result.size, _plain(result)
                length = float(np.linalg.norm(value))
                for index, theirs, size in self._by_size[value.size]:
                    if abs(length - size) <= _SAME * size and _alike(value, theirs, _SAME * size):
                        self.confirmed.add(name)
                        self.matched.add(index)
        return results


def _plain(value: Array) -> Array:
    """A mask's huge values would drown the rest."""
    return np.asarray(np.nan_to_num(value.astype(np.float32), nan=-1).clip(-1e9, 1e9))


def _alike(ours: Array, theirs: Array, distance: float) -> bool:
    forms = [ours, *(ours.transpose(order) for order in (TO_NCHW, TO_NHWC) if ours.ndim == 4)]
    return any(np.linalg.norm(form.ravel() - theirs.ravel()) <= distance for form in forms)
