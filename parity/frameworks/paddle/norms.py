"""Runs in a worker: the normalising ops in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from paddle.nn import functional

from parity.frameworks.lowering import Lowering


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, epsilon=n.epsilon)


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
}
