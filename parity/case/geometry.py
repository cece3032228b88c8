"""Properties of a node that follow from its attributes and its input's size together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from parity.frameworks.lowering import symmetric
from parity.graph.ops.windows import Windowed, pair
from parity.graph.resolve import Step


def _last_windows(step: Step) -> Iterator[tuple[int, int, int, int]]:
    """For each axis: the last window's start and end, the input's size, and the padding after."""
    op, size = step.op, step.operands[0].shape[2:]
    if isinstance(op, Windowed):
        pads = op.pads(size)
        for axis, count in enumerate(op.positions(size)):
            start = (count - 1) * pair(op.stride)[axis] - pads[2 * axis]
            yield start, start + op.extent()[axis], size[axis], pads[2 * axis + 1]


def _uneven_parts(step: Step) -> bool:
    parts = pair(getattr(step.op, "size", None) or 1)
    return any(old % new for old, new in zip(step.operands[0].shape[2:], parts, strict=False))


def _uneven_padding(step: Step) -> bool:
    op = step.op
    return isinstance(op, Windowed) and not symmetric([*op.pads(step.operands[0].shape[2:])])


GEOMETRY: Mapping[str, Callable[[Step], bool]] = {
    "overhang": lambda step: any(end > n + pad for _, end, n, pad in _last_windows(step)),
    "empty_window": lambda step: any(start >= n for start, _, n, _ in _last_windows(step)),
    "unread_cells": lambda step: any(end < n for _, end, n, _ in _last_windows(step)),
    "uneven_padding": _uneven_padding,
    "uneven_parts": _uneven_parts,
}
