"""Runs in a worker: each op in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import paddle

from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering
from parity.frameworks.paddle.movement import MOVEMENT
from parity.frameworks.paddle.norms import NORMS
from parity.frameworks.paddle.pointwise import POINTWISE
from parity.frameworks.paddle.reductions import REDUCTIONS
from parity.frameworks.paddle.spatial import SPATIAL


def _dense(n: Any, x: Any) -> Any:
    y = paddle.matmul(x, n.weight, transpose_y=True)
    return y if n.bias is None else y + n.bias


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_x=(n.transpose_a, False), transpose_y=(n.transpose_b, False))
    return paddle.matmul(a, b, **turns)


LOWERINGS: dict[str, Lowering] = {
    **MOVEMENT,
    **NORMS,
    **POINTWISE,
    **REDUCTIONS,
    **SPATIAL,
    "dense": _dense,
    "matmul": _matmul,
}
