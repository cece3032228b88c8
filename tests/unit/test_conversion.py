"""Typed and quantised graphs compute what their float32 source does."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_graphs import MLP_WEIGHTS, interpreter, mlp, mlp_in, model, node, normal, run

from parity.errors import InputError
from parity.numerics.onnx.calibration import calibrate
from parity.numerics.onnx.interpreter import Interpreter
from parity.numerics.onnx.network import Network
from parity.numerics.onnx.quantise import activations, quantise
from parity.numerics.onnx.typed import retype

FEEDS = {"x": normal(2, 3, 6, 4)}


def convolved(*nodes, outputs="y", opset=17, integers="", **weights):
    """These nodes after a convolution whose result is ``c``."""
    weights |= {"w": normal(4, 3, 3, 3, seed=1, scale=0.2), "b": normal(4, seed=2)}
    nodes = [node("Conv", "x w b", "c", pads=[1] * 4), *nodes]
    return model(nodes, {"x": ["N", 3, "H", 4]}, outputs, weights, opset=opset, integers=integers)


def branch(op):
    result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
    return helper.make_graph([node(op, "c", op)], op, [], [result])


GRAPHS = {
    "shape arithmetic": convolved(
        node("Shape", "c", "shape"),
        node("Cast", "shape", "sizes", to=TensorProto.FLOAT),
        node("Mul", "sizes large", "beyond_fp16"),
        node("Div", "beyond_fp16 large", "back"),
        node("Cast", "back", "again", to=TensorProto.INT64),
        node("Reshape", "c again", "same"),
        node("ConstantOfShape", "shape", "ones", value=numpy_helper.from_array(np.float32([1]))),
        node("Add", "same ones", "y"),
        large=np.float32(65537),
    ),
    "resize": convolved(
        helper.make_node("Resize", ["c", "", "scales"], ["y"], mode="linear"),
        scales=np.float32([1, 1, 1.6667, 2]),
    ),
    "pow": convolved(node("Pow", "c two", "y"), two=np.float32(2)),
    "constant nodes": convolved(
        node("Constant", "", "k", value=numpy_helper.from_array(normal(5, 4, seed=3))),
        node("Transpose", "k", "turned"),
        node("Constant", "", "half", value_float=0.5),
        node("MatMul", "c turned", "m"),
        node("Mul", "m half", "y"),
    ),
    "if": convolved(
        node("ReduceMax", "c", "most", keepdims=0),
        node("Greater", "most zero", "positive"),
        node("If", "positive", "picked", then_branch=branch("Tanh"), else_branch=branch("Neg")),
        node("Add", "picked c", "y"),
        zero=np.float32(0),
    ),
    "several outputs": convolved(
        node("Split", "c", "left right", axis=1),
        node("MatMul", "left w2", "y"),
        node("Shape", "y", "size"),
        outputs="y c right size",
        integers="size",
        w2=normal(4, 5, seed=3),
    ),
    "every product": convolved(
        node("ConvTranspose", "c up", "t"),
        node("Flatten", "t", "f", axis=3),
        node("Gemm", "f g", "h", transB=1),
        node("Gemm", "h h", "y", transA=1),
        up=normal(4, 2, 2, 2, seed=3),
        g=normal(3, 5, seed=4),
    ),
    "an old opset": convolved(node("Unsqueeze", "c", "y", axes=[0]), opset=11),
}
every_graph = pytest.mark.parametrize("proto", GRAPHS.values(), ids=GRAPHS)


def assert_near(got, want, share):
    assert list(got) == list(want)
    for name, value in want.items():
        atol = share * np.abs(value).max()
        np.testing.assert_allclose(got[name], value, rtol=0, atol=atol, strict=True)


def quantised(proto, precision, feeds=FEEDS):
    source = interpreter(proto)
    ranges = calibrate(source, activations(source), [feeds], method="max", percentile=100)
    return quantise(source, precision, ranges)


@every_graph
def test_node_by_node_equals_the_whole_graph(proto):
    assert_near(interpreter(proto).run(FEEDS), run(proto, FEEDS), 1e-6)


@every_graph
def test_an_fp16_graph_is_well_typed_and_runs_on_onnx_runtime(proto):
    before = proto.SerializeToString()
    typed = retype(interpreter(proto), "fp16").model
    onnx.shape_inference.infer_shapes(typed, check_type=True, strict_mode=True)
    got, want = run(typed, FEEDS), run(proto, FEEDS)
    assert_near(got, want, 3e-3)
    assert not np.array_equal(got["y"], want["y"])
    assert proto.SerializeToString() == before


@every_graph
@pytest.mark.parametrize(
    ("precision", "narrow", "share"),
    [("fp16", TensorProto.FLOAT16, 3e-3), ("bf16", TensorProto.BFLOAT16, 2e-2)],
)
def test_every_product_is_narrow_and_the_interface_is_not(proto, precision, narrow, share):
    typed = retype(interpreter(proto), precision)
    products = [n for n in typed.nodes if n.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm")]
    assert {typed.types[name] for product in products for name in product.input} == {narrow}
    assert typed.model.graph.input == proto.graph.input
    assert typed.model.graph.output == proto.graph.output
    assert_near(Interpreter(typed).run(FEEDS), run(proto, FEEDS), share)


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_a_typed_graph_rounds_as_numpy_does(precision, dtype):
    x = normal(8, 32)
    (got,) = ReferenceEvaluator(retype(interpreter(mlp()), precision).model).run(None, {"x": x})
    assert np.array_equal(got, got.astype(dtype).astype(np.float32))
    assert_near({"y": got}, {"y": mlp_in(dtype, x)}, float(ml_dtypes.finfo(dtype).eps))


@every_graph
def test_the_int8_simulation_equals_onnx_runtime(proto):
    network = quantised(proto, "int8")
    onnx.shape_inference.infer_shapes(network.model, check_type=True, strict_mode=True)
    saturating = {"x": 2 * FEEDS["x"]}
    for feeds in (FEEDS, saturating):
        assert_near(Interpreter(network).run(feeds), run(network.model, feeds), 1e-5)


@every_graph
@pytest.mark.parametrize(("precision", "share"), [("int8", 0.04), ("fp8", 0.15)])
def test_both_operands_of_every_product_are_quantised(proto, precision, share):
    network = quantised(proto, precision)
    products = [
        n for n in network.nodes if n.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm")
    ]
    feeding = {network.producers[name].op_type for n in products for name in n.input[:2]}
    assert feeding == {"DequantizeLinear"}
    assert_near(Interpreter(network).run(FEEDS), run(proto, FEEDS), share)


@pytest.mark.parametrize(("precision", "largest"), [("int8", 127), ("fp8", 448)])
def test_quantisation_is_symmetric_with_a_scale_for_each_output_channel(precision, largest):
    weight, x = MLP_WEIGHTS["w1"] * np.arange(48, dtype=np.float32), normal(8, 32)
    proto = model([node("MatMul", "x w", "y")], {"x": None}, "y", {"w": weight})

    def coded(values, limit):
        scale = np.where(limit > 0, limit, largest).astype(np.float32) / largest
        codes = np.clip(values / scale, -largest - (precision == "int8"), largest)
        codes = np.rint(codes) if precision == "int8" else codes.astype(ml_dtypes.float8_e4m3fn)
        return codes.astype(np.float32) * scale

    got = Interpreter(quantise(interpreter(proto), precision, {"x": 2.0})).run({"x": x})
    want = coded(x, np.float32(2)) @ coded(weight, np.abs(weight).max(axis=0))
    assert_near(got, {"y": want}, 1e-6)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Add", "x ghost", "y")], "'ghost', which nothing computes"),
        ([node("Add", "x a", "y"), node("Relu", "y", "a")], "has a cycle"),
    ],
)
def test_a_broken_graph_is_refused(nodes, cause):
    with pytest.raises(InputError, match=cause):
        Network(model(nodes, {"x": None}))
