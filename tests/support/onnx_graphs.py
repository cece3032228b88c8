"""Small ONNX models, written node by node."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network


def normal(*shape, seed=0, scale=1.0):
    return (np.random.RandomState(seed).standard_normal(shape) * scale).astype(np.float32)


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def model(nodes, inputs, outputs="y", weights=None, *, opset=17, integers=""):
    """``inputs`` gives each float input's shape; ``integers`` names the int64 outputs."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
        [
            helper.make_tensor_value_info(
                name, TensorProto.INT64 if name in integers.split() else TensorProto.FLOAT, None
            )
            for name in outputs.split()
        ],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def parsed(text, opset=19, **weights):
    """A model from ONNX's own text syntax."""
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> m {text}')
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    return proto


def interpreter(proto):
    return Interpreter(Network(proto))


def run(proto, feeds):
    """ONNX Runtime's result for the whole graph, as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [entry.name for entry in proto.graph.output]
    return dict(zip(names, session.run(None, feeds), strict=True))


MLP_WEIGHTS = {
    "w1": normal(32, 48, seed=1, scale=0.2),
    "b1": normal(48, seed=2, scale=0.5),
    "w2": normal(48, 10, seed=3, scale=0.15),
}


def mlp():
    nodes = [
        node("MatMul", "x w1", "product"),
        node("Add", "product b1", "biased"),
        node("Relu", "biased", "hidden"),
        node("MatMul", "hidden w2", "y"),
    ]
    return model(nodes, {"x": ["N", 32]}, "y", MLP_WEIGHTS)


def mlp_in(dtype, x, **changed):
    """The same layers in NumPy, with every tensor held in ``dtype``."""

    def held(values):
        return values.astype(dtype).astype(np.float64)

    w = {name: held(value) for name, value in (MLP_WEIGHTS | changed).items()}
    hidden = np.maximum(held(held(held(x) @ w["w1"]) + w["b1"]), 0)
    return held(hidden @ w["w2"]).astype(np.float32)
