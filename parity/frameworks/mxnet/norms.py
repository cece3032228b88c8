"""Runs in a worker: the normalising ops in MXNet. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering


def _batch_norm(n: Any, x: Any) -> Any:
    optional = changed(eps=(n.epsilon, 1e-3), fix_gamma=(n.fix_gamma, True))
    return sym.BatchNorm(x, n.gamma, n.beta, n.mean, n.variance, **optional)


def _group_norm(n: Any, x: Any) -> Any:
    optional = changed(num_groups=(n.groups, 1), eps=(n.epsilon, 1e-5))
    return sym.GroupNorm(x, n.gamma, n.beta, **optional)


def _instance_norm(n: Any, x: Any) -> Any:
    return sym.InstanceNorm(x, n.gamma, n.beta, **changed(eps=(n.epsilon, 1e-3)))


def _layer_norm(n: Any, x: Any) -> Any:
    return sym.LayerNorm(x, n.gamma, n.beta, **changed(eps=(n.epsilon, 1e-5)))


def _l2_normalize(n: Any, x: Any) -> Any:
    axis = n.axis % n.rank
    if axis == 1:
        mode = "instance" if n.rank == 2 else "channel"
    elif (axis, n.rank) == (2, 3):
        mode = "spatial"
    else:
        raise UnsupportedError(f"MXNet cannot normalise along axis {axis} of {n.rank}")
    return sym.L2Normalization(x, **changed(eps=(n.epsilon, 1e-10), mode=(mode, "instance")))


def _lrn(n: Any, x: Any) -> Any:
    if n.size % 2 == 0:
        raise UnsupportedError("MXNet's LRN needs an odd size")
    optional = changed(alpha=(n.alpha, 1e-4), beta=(n.beta, 0.75), knorm=(n.offset, 2))
    return sym.LRN(x, nsize=n.size, **optional)


NORMS: dict[str, Lowering] = {
    "batch_norm": _batch_norm,
    "bias_add": lambda n, x: sym.broadcast_add(
        x, sym.reshape(n.bias, shape=(1, n.channels, 1, 1)[: n.rank])
    ),
    "group_norm": _group_norm,
    "instance_norm": _instance_norm,
    "l2_normalize": _l2_normalize,
    "layer_norm": _layer_norm,
    "lrn": _lrn,
}
