"""Runs in a worker: MXNet's TensorRT backend, which only builds from source have."""

from __future__ import annotations

import json
from typing import Any

import mxnet as mx

from parity.arrays import Tensors
from parity.errors import UnsupportedError
from parity.frameworks.lowering import Names
from parity.frameworks.mxnet.model import load
from parity.targets.inside.plans import summary

_ENGINE = "_TensorRT"


def tensorrt_version() -> str:
    """MXNet does not say which release it is linked with."""
    # Without the backend, optimize_for only logs an error, and returns a symbol that runs natively.
    features = mx.runtime.Features()
    if "TENSORRT" not in features or not features.is_enabled("TENSORRT"):
        raise UnsupportedError(
            f"this MXNet {mx.__version__} has no TensorRT backend, like every wheel on PyPI; name "
            "a build with USE_TENSORRT=1: --parity-env mxnet-trt=/path/to/python"
        )
    return "unknown"


def convert(settings: dict[str, Any], **_: Any) -> None:
    """MXNet converts a symbol as it is bound, and has no setting but the precision."""
    if settings["exclude"] or settings["min_nodes"] != 3:
        raise UnsupportedError("MXNet-TRT has no setting for which nodes go into engines")


class Converted:
    """A partitioned symbol. Engines are built anew whenever it is bound."""

    def __init__(self, folder: str, names: Names, precision: str, **_: Any) -> None:
        files = [f"{folder}/model-symbol.json", f"{folder}/model-0000.params"]
        self._model = model = load("mxnet", files, None, None)
        self._names = names
        states = set(model.symbol.list_auxiliary_states())
        arguments = {name: v for name, v in model.parameters.items() if name not in states}
        auxiliary = {name: v for name, v in model.parameters.items() if name in states}
        self._symbol = model.symbol.optimize_for(
            "TensorRT", args=arguments, aux=auxiliary, ctx=mx.gpu(), precision=precision
        )

    def run(self, feeds: Tensors) -> Tensors:
        """Bind the symbol on the GPU, and run it."""
        named = {self._names["inputs"][name]: value for name, value in feeds.items()}
        results = self._model.forward(self._symbol, self._model.arrays(named), mx.gpu())
        return dict(zip(self._names["outputs"], results.values(), strict=True))

    def caches(self) -> bool:
        """Engines are never saved."""
        return False

    def describe(self) -> dict[str, Any]:
        """The partition of the symbol."""
        return summary(*partition(self._symbol.tojson(), _ENGINE), ())


def partition(symbol: str, engine: str) -> tuple[int, int, list[str]]:
    """The number of subgraph nodes of this op, the nodes in them, and the op of each other node."""

    def working(graph: dict[str, Any]) -> list[Any]:
        return [node for node in graph["nodes"] if node["op"] != "null"]

    nodes = working(json.loads(symbol))
    engines = [node for node in nodes if node["op"] == engine]
    inside = sum(len(working(part)) for node in engines for part in node.get("subgraphs", ()))
    return len(engines), inside, [node["op"] for node in nodes if node["op"] != engine]
