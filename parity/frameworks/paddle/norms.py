"""Runs in a worker: the normalising ops in PaddlePaddle. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from paddle.nn import functional

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering


def _batch_norm(n: Any, x: Any) -> Any:
    return functional.batch_norm(x, n.mean, n.variance, n.gamma, n.beta, epsilon=n.epsilon)


def _instance_norm(n: Any, x: Any) -> Any:
    return functional.instance_norm(x, weight=n.gamma, bias=n.beta, eps=n.epsilon)


def _layer_norm(n: Any, x: Any) -> Any:
    if n.epsilon > 1e-3:
        raise UnsupportedError("Paddle's layer_norm takes no epsilon above 0.001")
    return functional.layer_norm(x, list(n.gamma.shape), n.gamma, n.beta, n.epsilon)


def _lrn(n: Any, x: Any) -> Any:
    if -1 in x.shape[1:]:
        raise UnsupportedError("Paddle's local_response_norm can leave only the batch size open")
    return functional.local_response_norm(x, n.size, n.alpha, n.beta, n.offset)


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: x + n.bias.reshape([1, n.channels, 1, 1][: n.rank]),
    "group_norm": lambda n, x: functional.group_norm(x, n.groups, n.epsilon, n.gamma, n.beta),
    "instance_norm": _instance_norm,
    "l2_normalize": lambda n, x: functional.normalize(x, axis=n.axis, epsilon=n.epsilon),
    "layer_norm": _layer_norm,
    "lrn": _lrn,
}
