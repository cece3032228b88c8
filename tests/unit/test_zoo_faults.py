"""Each of the zoo's faults changes the node that it names, and nothing before it."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchmarks.zoo.faults import DEPTHS, FAULTS, plant


def model_of(nodes, shape, weights, **constants):
    """A graph from ``x`` with seeded weights of these shapes, and every tensor as an output."""
    random = np.random.default_rng(0)
    for name, size in weights.items():
        constants[name] = random.normal(0, 0.2, size).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), [out], out, **more) for op, ins, out, more in nodes],
        "zoo",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(out, TensorProto.FLOAT, None) for _, _, out, _ in nodes],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def run(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    x = np.random.default_rng(1).normal(size=session.get_inputs()[0].shape).astype(np.float32)
    names = [output.name for output in model.graph.output]
    return dict(zip(names, session.run(None, {"x": x}), strict=True))


@pytest.fixture(scope="module")
def model():
    """Something for every kind, with weights shared directly and through an Identity."""
    pads = {"pads": [1] * 4}
    nodes = [
        ("Conv", "x w b", "conv", pads),
        ("Relu", "conv", "relu", {}),
        ("Identity", "b", "same_b", {}),
        ("Conv", "relu w same_b", "again", pads),
        ("ConvTranspose", "again up b", "wide", {"strides": [2, 2]}),
        ("Resize", "wide roi scales", "resized", {"mode": "linear"}),
        ("Conv", "resized dw", "depthwise", {"group": 16, **pads}),
        ("Reshape", "depthwise rows", "tokens", {}),
        ("LayerNormalization", "tokens gain", "normed", {}),
        ("MatMul", "normed m", "product", {}),
        ("Add", "b product", "query", {}),
        ("Transpose", "normed", "key", {}),
        ("MatMul", "query key", "scores", {}),
        ("Add", "two two", "four", {}),
        ("Div", "scores four", "scaled", {}),
        ("Softmax", "scaled", "attention", {}),
        ("Gemm", "attention g b", "dense", {"transB": 1}),
        ("Unsqueeze", "dense one", "steps", {}),
        ("LSTM", "steps lw lr lb", "lstm", {"hidden_size": 4}),
    ]
    weights = {"w": (16, 16, 3, 3), "b": 16, "up": (16, 16, 2, 2), "dw": (16, 1, 3, 3), "gain": 16}
    weights |= {"m": (16, 16), "g": (16, 144), "lw": (1, 16, 16), "lr": (1, 16, 4), "lb": (1, 32)}
    return model_of(
        nodes,
        [1, 16, 3, 3],
        weights,
        roi=np.zeros(0, np.float32),
        scales=np.array([1, 1, 2, 2], np.float32),
        rows=np.array([144, 16]),
        two=np.array(2, np.float32),
        one=np.array([1]),
    )


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("kind", FAULTS)
def test_the_named_node_is_the_first_to_change(model, kind, depth):
    original = model.SerializeToString()
    planted = plant(model, kind, depth)
    assert model.SerializeToString() == original
    assert planted.model == plant(model, kind, depth).model
    assert [node.name for node in planted.model.graph.node] == [n.name for n in model.graph.node]
    clean, damaged = run(model), run(planted.model)
    assert all(clean[name].shape == damaged[name].shape for name in clean)
    changed = [name for name in clean if not np.array_equal(clean[name], damaged[name])]
    assert changed[0] == planted.tensor


def test_a_shared_weight_is_damaged_for_one_node():
    nodes = [("MatMul", "x w", f"y{index}", {}) for index in range(10)]
    model = model_of(nodes, [2, 4], {"w": (4, 6)})
    clean = run(model)
    for depth, tensor in zip(DEPTHS, ("y1", "y5", "y9"), strict=True):
        damaged = run(plant(model, "channel lost", depth).model)
        assert [name for name in clean if (clean[name] != damaged[name]).any()] == [tensor]
        assert list(damaged[tensor].any(axis=0)) == [True, True, False, True, True, True]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_model_without_such_a_layer(kind):
    assert plant(model_of([("Neg", "x", "y", {})], [2], {}), kind, "middle") is None
