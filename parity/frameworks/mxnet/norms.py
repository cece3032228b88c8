"""Runs in a worker: the normalising ops in MXNet. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.frameworks.lowering import Lowering


def _batch_norm(n: Any, x: Any) -> Any:
    return sym.BatchNorm(x, n.gamma, n.beta, n.mean, n.variance, eps=n.epsilon, fix_gamma=False)


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: sym.broadcast_add(
        x, sym.reshape(n.bias, shape=(1, n.channels, 1, 1)[: n.rank])
    ),
}
