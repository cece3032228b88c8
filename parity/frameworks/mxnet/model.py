"""Runs in a worker: an MXNet symbol with its parameters, from a plan or from files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mxnet as mx
import numpy as np
import onnx

from parity.arrays import Tensors
from parity.errors import ParityError, UnsupportedError
from parity.frameworks.dataflow import Dataflow, Noted
from parity.frameworks.lowering import Names, Plan, Signature, Walk, evaluate
from parity.frameworks.mxnet.lowerings import LOWERINGS

ALIAS = "mx"
PARAMETER = "mx.sym.var({name!r}, shape={shape}, dtype={dtype!r})"

_WEIGHTS = ("_weight", "_bias", "_gamma", "_beta")
_NO_VALUES = ("null", "shape_array", "size_array")
_DTYPES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")


class Checkpoint:
    """A symbol and its parameters. ``inputs`` leads from the caller's names to the symbol's."""

    def __init__(
        self, symbol: Any, parameters: dict[str, Any], inputs: dict[str, str], outputs: list[str]
    ) -> None:
        self.symbol = symbol
        self.parameters = parameters
        self.inputs = inputs
        self.outputs = outputs
        self._described: Mapping[str, Any] = {}
        self._context = self._seen = mx.cpu()

    def signature(self) -> Signature:
        """A symbol states the dtype of an input at most, and hardly ever its shape."""
        stated = self.symbol.attr_dict()
        inputs = {
            name: {"shape": None, "dtype": _DTYPES[int(stated.get(key, {}).get("__dtype__", 0))]}
            for name, key in self.inputs.items()
        }
        return {"inputs": inputs, "outputs": self.outputs}

    def settle(self, inputs: Mapping[str, Any]) -> None:
        """Note the shapes, which the exporter needs."""
        self._described = inputs

    def arrays(self, feeds: Tensors) -> dict[str, Any]:
        """Every argument of the symbol. The label of a loss head is not read in inference."""
        given = {self.inputs[name]: mx.nd.array(v, dtype=v.dtype) for name, v in feeds.items()}
        arrays = given | self.parameters
        if labels := set(self.symbol.list_arguments()).difference(arrays):
            shapes = self.symbol.infer_shape(**{key: v.shape for key, v in given.items()})[0]
            named = dict(zip(self.symbol.list_arguments(), shapes, strict=True))
            arrays |= {name: mx.nd.zeros(named[name]) for name in labels}
        return arrays

    def forward(self, symbol: Any, arrays: Mapping[str, Any], context: Any) -> Tensors:
        """Bind a symbol and run it in inference mode."""
        return dict(zip(self.outputs, self._results(symbol, arrays, context), strict=True))

    def _results(self, symbol: Any, arrays: Mapping[str, Any], context: Any) -> list[Any]:
        arguments, states = (
            {name: arrays[name].as_in_context(context) for name in names}
            for names in (symbol.list_arguments(), symbol.list_auxiliary_states())
        )
        executor = symbol.bind(context, arguments, aux_states=states, grad_req="null")
        results = executor.forward(is_train=False)
        self._seen = results[0].context
        return [result.asnumpy() for result in results]

    def run(self, feeds: Tensors) -> Tensors:
        """The native result."""
        return self.forward(self.symbol, self.arrays(feeds), self._context)

    def inner(self, feeds: Tensors) -> list[Noted]:
        """The results of the symbol's nodes."""
        flow = Dataflow(f"{name}:0" for name in self.inputs.values())
        inner = self.symbol.get_internals()
        whole = json.loads(inner.tojson())
        nodes = whole["nodes"]

        def key(entry: list[int]) -> str:  # ops may share a name
            node = nodes[entry[0]]
            return f"{node['name'] if node['op'] == 'null' else entry[0]}:{entry[1]}"

        heads = {i: h for i, h in enumerate(whole["heads"]) if nodes[h[0]]["op"] not in _NO_VALUES}
        group = mx.sym.Group([inner[index] for index in heads])
        with _unfused():
            values = self._results(group, self.arrays(feeds), self._context)
        for head, value in zip(heads.values(), values, strict=True):
            node = nodes[head[0]]
            place = f"at the node {node['name']!r} ({node['op']})"
            flow.note(key(head), map(key, node["inputs"]), value, place)
        ends = map(key, json.loads(self.symbol.tojson())["heads"])
        return flow.ending_in(dict(zip(self.outputs, ends, strict=True)))

    def use_gpu(self) -> None:
        """Bind on the GPU."""
        self._context = mx.gpu()

    def device(self) -> str:
        """Where the latest results lay."""
        return str(self._seen.device_type)

    def save(self, folder: str) -> Names:
        """Write the symbol and the parameters."""
        auxiliary = set(self.symbol.list_auxiliary_states())
        self.symbol.save(f"{folder}/model-symbol.json")
        mx.nd.save(
            f"{folder}/model-0000.params",
            {f"{'aux' if k in auxiliary else 'arg'}:{k}": v for k, v in self.parameters.items()},
        )
        heads = dict(zip(self.outputs, _heads(self.symbol), strict=True))
        return {"inputs": self.inputs, "outputs": heads}

    def export(self, folder: str, opset: int | None) -> Names:
        """Save the model, and export those files."""
        if opset not in (None, onnx.defs.onnx_opset_version()):
            raise UnsupportedError(
                f"mx.onnx writes only the installed onnx's opset, {onnx.defs.onnx_opset_version()}"
            )
        names = self.save(folder)
        # The exporter matches shapes to inputs in the order in which the graph first reads them.
        entries = {self.inputs[name]: entry for name, entry in self._described.items()}
        ordered = [entries[key] for key in self.symbol.list_inputs() if key in entries]
        shapes = [tuple(entry["shape"]) for entry in ordered]
        dynamic = any(None in shape for shape in shapes)
        mx.onnx.export_model(
            f"{folder}/model-symbol.json",
            f"{folder}/model-0000.params",
            [tuple(entry["example"]) for entry in ordered],
            [np.dtype(entry["dtype"]) for entry in ordered],
            f"{folder}/model.onnx",
            dynamic=dynamic,
            dynamic_input_shapes=shapes if dynamic else None,
        )
        return names


@contextmanager
def _unfused() -> Iterator[None]:
    """MKLDNN's partitioner fails on a batch norm whose input is also a head."""
    name = "MXNET_SUBGRAPH_BACKEND"
    before = os.environ.get(name)
    os.environ[name] = "NONE"
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def _heads(symbol: Any) -> list[str]:
    """The exporter's names for the outputs: the node's, with a number if it has several."""
    return [re.sub(r"_output(\d?)$", r"\1", name) for name in symbol.list_outputs()]


class Model(Checkpoint):
    """A symbol built from a plan."""

    def __init__(self, plan: Plan, weights: dict[str, Tensors], walk: Walk = evaluate) -> None:
        names = {name: f"input_{index}" for index, name in enumerate(plan["inputs"])}
        parameters: dict[str, Any] = {}
        variables: dict[str, dict[str, Any]] = {}
        for index, node in enumerate(plan["nodes"]):
            arrays = dict(weights.get(node["name"], {}))
            if node["op"] == "gather":  # a symbol takes constants only as parameters
                arrays["indices"] = np.array(node["attributes"]["indices"], np.int32)
            for name, value in arrays.items():
                key = f"node{index}_{name}"
                parameters[key] = mx.nd.array(value, dtype=value.dtype)
                variable = mx.sym.var(key, shape=value.shape, dtype=value.dtype)
                variables.setdefault(node["name"], {})[name] = variable
        inputs = {name: mx.sym.var(key) for name, key in names.items()}
        with mx.name.NameManager():
            heads = [  # few ops take bool, so inside the graph it is a float32 mask
                mx.sym.cast(head, dtype="bool") if plan["dtypes"][name] == "bool" else head
                for name, head in walk(plan, LOWERINGS, inputs, variables).items()
            ]
            symbol = mx.sym.Group(heads)
        super().__init__(symbol, parameters, names, list(plan["outputs"]))
        self.settle(plan["inputs"])


def load(
    kind: str, files: list[str], signature: str | None, outputs: list[str] | None
) -> Checkpoint:
    """A symbol file, and the file of its parameters if it has any."""
    symbol = mx.sym.load(files[0])
    stored = (mx.nd.load(files[1]) or {}) if files[1:] else {}
    if not isinstance(stored, dict):
        raise ParityError("the arrays in its .params file have no names")
    found = {name.removeprefix("arg:").removeprefix("aux:"): v for name, v in stored.items()}
    free = [name for name in symbol.list_inputs() if name not in found]
    for name in free:
        if name.endswith(_WEIGHTS) or name in symbol.list_auxiliary_states():
            where = f"is not in {files[1]}" if files[1:] else "is missing: there is no .params file"
            raise ParityError(f"the weight {name!r} {where}")
    inputs = {name: name for name in free if not name.endswith("_label")}
    parameters = {name: found[name] for name in symbol.list_inputs() if name in found}
    return Checkpoint(symbol, parameters, inputs, _heads(symbol))
