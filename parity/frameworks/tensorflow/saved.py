"""Runs in a worker: loading a SavedModel, a Keras model, a frozen graph or a TFLite file."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from parity.errors import ParityError, unknown
from parity.frameworks.tensorflow.lite import LiteModel
from parity.frameworks.tensorflow.model import Forward, Function, imported, thawed

_UNSAFE_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc", "ReadFile", "WriteFile"}
_UNSAFE_LAYERS = {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper"}
_VARIABLES = {"Variable", "VariableV2", "VarHandleOp", "ReadVariableOp"}
_NO_RESULT = {"Assert", "Const", "NoOp", "Placeholder", "PlaceholderWithDefault"}


def load(
    kind: str, files: list[str], signature: str | None, outputs: list[str] | None
) -> Function | LiteModel:
    """The model, of one of the kinds in ``parity.case.model_files``."""
    path = Path(files[0])
    if kind == "tflite":
        return LiteModel(path)
    if kind == "keras":
        return _keras(path, outputs)
    return _frozen(path, outputs) if kind == "graphdef" else _saved_model(path, signature, outputs)


def _chosen(forward: Forward, wanted: list[str] | None) -> Forward:
    """The function with these outputs alone, so that the others need not run or convert."""

    def chosen(named: dict[str, Any]) -> dict[str, Any]:
        results = forward(named)
        for name in wanted or results:
            if name not in results:
                raise ParityError(unknown("output", name, results))
            kind = getattr(results[name], "dtype", tf.string)
            if not (kind.is_floating or kind.is_integer or kind.is_bool):
                raise ParityError(
                    f"its output {name!r} is not a tensor of numbers; choose among "
                    f"{', '.join(results)} with --output"
                )
        return {name: results[name] for name in wanted or results}

    return chosen


def _described(tensor: Any) -> dict[str, Any]:
    shape = tf.TensorShape(tensor.shape)
    sizes = None if shape.rank is None else shape.as_list()
    return {"shape": sizes, "dtype": tf.as_dtype(tensor.dtype).name}


def _parsed(kind: Any, path: Path) -> Any:
    try:
        return kind.FromString(path.read_bytes())
    except DecodeError:
        raise ParityError(f"{path.name} is cut short or is no {kind.__name__}") from None


def _refuse_unsafe_ops(graphs: Iterable[Any]) -> None:
    for graph in graphs:
        inner = (node for function in graph.library.function for node in function.node_def)
        for node in (*graph.node, *inner):
            to_file = node.op == "PrintV2" and node.attr["output_stream"].s.startswith(b"file:")
            if node.op in _UNSAFE_OPS or to_file:
                raise ParityError(
                    f"its node {node.name!r} is of type {node.op}, and parity lets no model run "
                    "Python code or touch files"
                )


def _saved_model(path: Path, signature: str | None, wanted: list[str] | None) -> Function:
    graphs = _parsed(SavedModel, path).meta_graphs
    _refuse_unsafe_ops(entry.graph_def for entry in graphs)
    tags = ["serve"] if len(graphs) > 1 else None
    legacy = any(node.op == "VariableV2" for entry in graphs for node in entry.graph_def.node)
    del graphs
    loaded = tf.saved_model.load(str(path.parent), tags)
    offered = [name for name in loaded.signatures if not name.startswith("_")]
    if not offered:
        raise ParityError("it has no signature; save it with signatures=...")
    chosen = signature or (offered[0] if len(offered) == 1 else "serving_default")
    if chosen not in offered and not signature:
        raise ParityError(f"it has the signatures {', '.join(offered)}; pick one with --signature")
    if chosen not in offered:
        raise ParityError(unknown("signature", chosen, offered))
    function = loaded.signatures[chosen]
    inputs = {n: _described(spec) for n, spec in function.structured_input_signature[1].items()}
    if legacy:
        return Function(_chosen(_from_session(path.parent, chosen), wanted), inputs)
    forward = _chosen(lambda named: dict(sorted(function(**named).items())), wanted)
    return Function(forward, inputs, loaded)


def _from_session(folder: Path, signature: str) -> Forward:
    """Freeze TensorFlow 1's reference variables, which no converter finds inside a function."""
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        stated = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        described = stated.signature_def[signature]
        inputs = {key: entry.name for key, entry in described.inputs.items()}
        outputs = {key: entry.name for key, entry in sorted(described.outputs.items())}
        ends = [*map(_node_of, (*inputs.values(), *outputs.values()))]
        frozen = tf.compat.v1.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), ends
        )
    return imported(frozen, inputs, outputs)


def _frozen(path: Path, wanted: list[str] | None) -> Function:
    graph = _parsed(tf.compat.v1.GraphDef, path)
    _refuse_unsafe_ops([graph])
    nodes = {node.name: node for node in graph.node}
    for name, node in nodes.items():
        if node.op in _VARIABLES:
            raise ParityError(f"the weights of {name!r} are missing: the graph is not frozen")
    read = {_node_of(name) for node in graph.node for name in node.input if name[:1] != "^"}
    ends = [name for name, node in nodes.items() if name not in read and node.op not in _NO_RESULT]
    for name in wanted or ():
        if _node_of(name) not in nodes:
            raise ParityError(unknown("node", name, nodes))
    outputs = {name: name if ":" in name else f"{name}:0" for name in wanted or ends}
    needed = tf.compat.v1.graph_util.extract_sub_graph(graph, [*map(_node_of, outputs)])
    inputs = {
        node.name: _described(_placeholder(node))
        for node in needed.node
        if node.op == "Placeholder"
    }
    forward, weights = thawed(needed, {name: f"{name}:0" for name in inputs}, outputs)
    return Function(_chosen(forward, None), inputs, weights)


def _node_of(tensor: str) -> str:
    return tensor.partition(":")[0]


def _placeholder(node: Any) -> Any:
    shape = node.attr["shape"].shape if "shape" in node.attr else None
    return tf.TensorSpec(shape, node.attr["dtype"].type)


def _keras(path: Path, wanted: list[str] | None) -> Function:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if not any("weights" in name for name in archive.namelist()):
                raise ParityError("the weights are missing from the archive")
            config = archive.read("config.json")
    else:
        import h5py

        with h5py.File(path, "r") as file:
            config = file.attrs.get("model_config")
        if config is None:
            raise ParityError("it holds no architecture; write it with model.save")
    _refuse_stored_code(json.loads(config))
    model = tf.keras.models.load_model(str(path), compile=False, safe_mode=True)
    if not getattr(model, "inputs", None):
        raise ParityError("it states no inputs; export it as a SavedModel")
    inputs = {tensor.name: _described(tensor) for tensor in model.inputs}
    nested = model.input if len(inputs) > 1 else model.inputs[0]

    def forward(named: dict[str, Any]) -> dict[str, Any]:
        results = model(tf.nest.map_structure(lambda t: named[t.name], nested), training=False)
        if isinstance(results, dict) and all(map(tf.is_tensor, results.values())):
            return results
        flat, names = tf.nest.flatten(results), getattr(model, "output_names", None) or ()
        if len(set(names)) != len(flat) or isinstance(results, dict):
            names = [f"output_{index}" for index in range(len(flat))]
        return dict(zip(names, flat, strict=True))

    return Function(_chosen(forward, wanted), inputs, model)


def _refuse_stored_code(config: Any) -> None:
    """Keras's own safe mode has not always covered HDF5 files, nor imports that a file asks for."""
    if isinstance(config, dict):
        kind, module = config.get("class_name"), config.get("module")
        if isinstance(kind, str) and kind in _UNSAFE_LAYERS:
            raise ParityError(
                f"its {kind.strip('_').title()} layer holds Python code, which parity never runs; "
                "export the model as a SavedModel"
            )
        own = module is None or str(module).partition(".")[0] in ("keras", "builtins")
        if kind and not own:
            raise ParityError(
                f"it needs Python code from {module!r}, which parity never runs; export the model "
                "as a SavedModel"
            )
        config = list(config.values())
    for entry in config if isinstance(config, list) else ():
        _refuse_stored_code(entry)
