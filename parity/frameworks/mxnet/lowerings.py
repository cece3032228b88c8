"""Runs in a worker: each op as an MXNet symbol. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.frameworks.lowering import Lowering
from parity.frameworks.mxnet.norms import NORMS
from parity.frameworks.mxnet.spatial import SPATIAL


def _dense(n: Any, x: Any) -> Any:
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    return sym.FullyConnected(
        data=x, weight=n.weight, **bias, num_hidden=n.units, flatten=n.rank == 2
    )


def _squeeze(n: Any, x: Any) -> Any:
    return sym.squeeze(x) if n.axes is None else sym.squeeze(x, axis=tuple(n.axes))


def _matmul(n: Any, a: Any, b: Any) -> Any:
    return sym.dot(a, b) if n.rank == 2 else sym.linalg.gemm2(a, b)


LOWERINGS: dict[str, Lowering] = {
    **NORMS,
    **SPATIAL,
    "add": lambda n, a, b: sym.broadcast_add(a, b),
    "argmax": lambda n, x: sym.cast(sym.argmax(x, axis=n.axis), dtype="int32"),
    "concat": lambda n, *xs: sym.concat(*xs, dim=n.axis),
    "dense": _dense,
    "flatten": lambda n, x: sym.flatten(x),
    "gather": lambda n, x: sym.take(x, n.indices, axis=n.axis % n.rank),
    "identity": lambda n, x: sym.identity(x),
    "leaky_relu": lambda n, x: sym.LeakyReLU(x, act_type="leaky", slope=n.alpha),
    "matmul": _matmul,
    "mish": lambda n, x: x * sym.tanh(sym.Activation(x, act_type="softrelu")),
    "multiply": lambda n, a, b: sym.broadcast_mul(a, b),
    "relu": lambda n, x: sym.Activation(x, act_type="relu"),
    "reshape": lambda n, x: sym.reshape(x, shape=tuple(n.shape)),
    "sigmoid": lambda n, x: sym.Activation(x, act_type="sigmoid"),
    "softmax": lambda n, x: sym.softmax(x, axis=n.axis),
    "squeeze": _squeeze,
    "subtract": lambda n, a, b: sym.broadcast_sub(a, b),
    "tanh": lambda n, x: sym.Activation(x, act_type="tanh"),
    "top_k": lambda n, x: sym.topk(x, axis=-1, k=n.k, ret_typ="indices", dtype="int32"),
    "transpose": lambda n, x: sym.transpose(x, axes=tuple(n.order)),
}
