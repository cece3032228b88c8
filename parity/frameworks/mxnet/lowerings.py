"""Runs in a worker: each op as an MXNet symbol. 4-D tensors are NCHW."""

from __future__ import annotations

from typing import Any

from mxnet import sym

from parity.errors import UnsupportedError
from parity.frameworks.arguments import changed
from parity.frameworks.lowering import Lowering
from parity.frameworks.mxnet.movement import MOVEMENT
from parity.frameworks.mxnet.norms import NORMS
from parity.frameworks.mxnet.pointwise import POINTWISE
from parity.frameworks.mxnet.reductions import REDUCTIONS
from parity.frameworks.mxnet.spatial import SPATIAL


def _dense(n: Any, x: Any) -> Any:
    bias = {"no_bias": True} if n.bias is None else {"bias": n.bias}
    flatten = changed(flatten=(n.rank == 2, True))
    return sym.FullyConnected(data=x, weight=n.weight, **bias, num_hidden=n.units, **flatten)


def _matmul(n: Any, a: Any, b: Any) -> Any:
    turns = changed(transpose_a=(n.transpose_a, False), transpose_b=(n.transpose_b, False))
    if n.right_rank == 2 and (n.rank == 2 or not n.transpose_a):
        return sym.dot(a, b, **turns)
    if n.broadcasts:
        raise UnsupportedError("MXNet's batched matrix products do not broadcast")
    return sym.batch_dot(a, b, **turns) if n.rank == 3 else sym.linalg.gemm2(a, b, **turns)


LOWERINGS: dict[str, Lowering] = {
    **MOVEMENT,
    **NORMS,
    **POINTWISE,
    **REDUCTIONS,
    **SPATIAL,
    "dense": _dense,
    "matmul": _matmul,
}
