"""Runs in a worker: each op in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional

from parity.frameworks.lowering import Lowering
from parity.frameworks.paddle.norms import NORMS
from parity.frameworks.paddle.spatial import SPATIAL


def _dense(n: Any, x: Any) -> Any:
    y = paddle.matmul(x, n.weight, transpose_y=True)
    return y if n.bias is None else y + n.bias


LOWERINGS: dict[str, Lowering] = {
    **NORMS,
    **SPATIAL,
    "add": lambda n, a, b: a + b,
    "argmax": lambda n, x: paddle.argmax(x, n.axis, dtype="int32"),
    "concat": lambda n, *xs: paddle.concat(list(xs), n.axis),
    "dense": _dense,
    "flatten": lambda n, x: paddle.flatten(x, 1),
    "gather": lambda n, x: paddle.gather(x, paddle.to_tensor(n.indices), n.axis % n.rank),
    "identity": lambda n, x: paddle.assign(x),
    "leaky_relu": lambda n, x: functional.leaky_relu(x, n.alpha),
    "matmul": lambda n, a, b: paddle.matmul(a, b),
    "mish": lambda n, x: functional.mish(x),
    "multiply": lambda n, a, b: a * b,
    "relu": lambda n, x: functional.relu(x),
    "reshape": lambda n, x: paddle.reshape(x, n.shape),
    "sigmoid": lambda n, x: functional.sigmoid(x),
    "softmax": lambda n, x: functional.softmax(x, n.axis),
    "squeeze": lambda n, x: paddle.squeeze(x, n.axes),
    "subtract": lambda n, a, b: a - b,
    "tanh": lambda n, x: paddle.tanh(x),
    "top_k": lambda n, x: paddle.topk(x, n.k)[1].astype("int32"),
    "transpose": lambda n, x: paddle.transpose(x, n.order),
}
