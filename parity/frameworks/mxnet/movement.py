"""Runs in a worker: MXNet's ops that move values."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


def _concat(n: Any, *xs: object) -> Any:
    return sym.concat(*xs, **changed(dim=(n.axis, 1)))


def _reverse(n: Any, x: Any) -> Any:
    return sym.reverse(x, axis=n.axis % n.rank)  # it refuses a negative axis


def _slice(n: Any, x: Any) -> Any:
    if n.step == 1:
        return sym.slice_axis(x, axis=n.axis, begin=n.start or 0, end=n.stop)
    whole = (None,) * (n.axis % n.rank)
    return sym.slice(x, begin=(*whole, n.start), end=(*whole, n.stop), step=(*whole, n.step))


def _split(n: Any, x: Any) -> Any:
    return sym.split(x, num_outputs=n.parts, **changed(axis=(n.axis, 1)))[n.index]


def _squeeze(n: Any, x: Any) -> Any:
    return sym.squeeze(x) if n.axes is None else sym.squeeze(x, axis=tuple(n.axes))


def _tile(n: Any, x: Any) -> Any:
    if sum(times > 1 for times in n.repeats) > 2:
        raise UnsupportedError("MXNet's tile can be relied on to repeat only two axes at once")
    return sym.tile(x, reps=tuple(n.repeats))


def _transpose(n: Any, x: Any) -> Any:
    backwards = tuple(reversed(range(n.rank)))
    return sym.transpose(x, **changed(axes=(tuple(n.order), backwards)))


MOVEMENT: dict[str, Lowering] = {
    "concat": _concat,
    "depth_to_space": lambda n, x: sym.depth_to_space(x, block_size=n.block_size),
    "expand_dims": lambda n, x: sym.expand_dims(x, axis=n.axis),
    "flatten": lambda n, x: sym.flatten(x),
    "gather": lambda n, x: sym.take(x, n.indices, **changed(axis=(n.axis, 0))),
    "reshape": lambda n, x: sym.reshape(x, shape=tuple(n.shape)),
    "reverse": _reverse,
    "slice": _slice,
    "space_to_depth": lambda n, x: sym.space_to_depth(x, block_size=n.block_size),
    "split": _split,
    "squeeze": _squeeze,
    "tile": _tile,
    "transpose": _transpose,
}
