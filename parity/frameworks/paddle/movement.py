"""Runs in a worker: Paddle's ops that move values."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

from parity.frameworks.arguments import changed, subscript
from parity.frameworks.lowering import Lowering
from parity.frameworks.paddle.kernels import lacking


def _concat(n: Any, *xs: object) -> Any:
    return paddle.concat(list(xs), **_axis(n))


def _axis(n: Any) -> dict[str, Any]:
    return changed(axis=(n.axis, 0))


def _shuffle(function: Any) -> Lowering:
    whole = ("int32", "int8", "bool")
    return lacking(function.__name__, whole, lambda n, x: function(x, n.block_size))


MOVEMENT: dict[str, Lowering] = {
    "concat": _concat,
    "depth_to_space": _shuffle(functional.pixel_shuffle),
    "expand_dims": lambda n, x: paddle.unsqueeze(x, n.axis),
    "flatten": lambda n, x: paddle.flatten(x, 1),
    "gather": lambda n, x: paddle.gather(x, paddle.to_tensor(n.indices), **_axis(n)),
    "reshape": lambda n, x: paddle.reshape(x, n.shape),
    "reverse": lacking("flip", ("int8",), lambda n, x: paddle.flip(x, n.axis)),
    "slice": lambda n, x: x[subscript(n)],
    "space_to_depth": _shuffle(functional.pixel_unshuffle),
    "split": lambda n, x: paddle.split(x, n.parts, **_axis(n))[n.index],
    "squeeze": lambda n, x: paddle.squeeze(x, **changed(axis=(n.axes, None))),
    "tile": lambda n, x: paddle.tile(x, n.repeats),
    "transpose": lambda n, x: paddle.transpose(x, n.order),
}
