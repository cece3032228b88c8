"""Graphs as exporters and quantisers write them get a true answer."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_graphs import interpreter, normal

import parity


def parsed(text, opset=19, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> m {text}')
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    return proto


def verdicts(proto, x, y, precision):
    """On the right output, and on one that is a little too large."""
    outputs = (y, (y * 1.04).astype(y.dtype))
    return [parity.judge(proto, {"x": x}, {"y": v}, precision=precision).verdict for v in outputs]


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
@pytest.mark.parametrize(
    ("body", "shape", "function"),
    [
        ("s = ReduceSum<keepdims=0>(x) y = Div(x, s)", "[4,6]", lambda x: x / x.sum()),
        ("s = ReduceMean<keepdims=0>(x) y = Exp(s)", "", lambda x: np.exp(x.mean())),
        (
            "s = ReduceMax<keepdims=0>(x) t = Tanh(s) y = Mul(x, t)",
            "[4,6]",
            lambda x: x * np.tanh(x.max()),
        ),
    ],
)
def test_a_tensor_without_axes_passes_between_nodes(body, shape, function, precision):
    proto, x = parsed(f"(float[4,6] x) => (float{shape} y) {{ {body} }}"), abs(normal(4, 6))
    assert verdicts(proto, x, np.asarray(function(x)), precision) == ["pass", "mismatch"]


def test_gemm_takes_a_vector():
    x, w = normal(8), normal(8, 4, seed=1)
    text = "(float[8] x) => (float[4] y) { y = Gemm(x, w) }"
    proto = parsed(text, onnx.defs.onnx_opset_version(), w=w)
    assert verdicts(proto, x, x @ w, "fp32") == ["pass", "mismatch"]


def test_the_newest_opset_runs():
    proto = parsed(
        "(float[2,8] x) => (float[2,8] y) { y = Abs(x) }", onnx.defs.onnx_opset_version()
    )
    assert verdicts(proto, normal(2, 8), abs(normal(2, 8)), "fp32") == ["pass", "mismatch"]


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float4_e2m1fn])
def test_weights_in_blocks_of_four_bits(dtype):
    codes, scales = np.arange(60 * 16).reshape(60, 16) % 5, abs(normal(2, 16)) + 0.1
    text = """(float[2,60] x) => (float[2,16] y) {
        w = DequantizeLinear<axis=0, block_size=32>(q, s) y = MatMul(x, w) }"""
    proto, x = parsed(text, 23, q=codes.astype(dtype), s=scales), normal(2, 60)
    y = x @ (codes * np.repeat(scales, 32, axis=0)[:60])
    assert verdicts(proto, x, y, "fp32") == ["pass", "mismatch"]


@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [
        (ml_dtypes.float8_e4m3fn, [1.125, 448, -9]),
        (ml_dtypes.float8_e5m2, [1, 1024, -8]),
        (ml_dtypes.float4_e2m1fn, [1, 6, -6]),
        (ml_dtypes.int4, [1, 7, -8]),
    ],
)
def test_each_type_of_code_has_its_own_steps_and_range(dtype, wanted):
    text = """(float[3] x) => (float[3] y) {
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"""
    proto = parsed(text, 23, s=np.float32(1), z=np.zeros((), dtype))
    assert interpreter(proto).run({"x": np.float32([1.1, 1000, -8.9])})["y"].tolist() == wanted


def test_a_cast_like_a_narrow_tensor_rounds():
    text = "(float[1] x) => (float[1] y) { n = CastLike(x, like) y = Cast<to=1>(n) }"
    assert interpreter(parsed(text, like=np.float16(0))).run({"x": np.float32([2049])})["y"] == 2048


@pytest.mark.parametrize(("name", "dtype"), [("float16", "f2"), ("bfloat16", ml_dtypes.bfloat16)])
def test_quantisers_in_a_narrow_graph_have_its_noise(name, dtype):
    x, w = normal(8, 32).astype("f2"), normal(32, 16, scale=0.2, seed=1).astype(dtype)
    scales = {"sx": np.asarray(1 / 32, dtype), "sw": np.asarray(1 / 128, dtype)}
    text = f"""(float[8,32] x) => (float[8,16] y) {{
        n = Cast<to={getattr(onnx.TensorProto, name.upper())}>(x)
        xq = QuantizeLinear(n, sx, z) xd = DequantizeLinear(xq, sx, z)
        wq = QuantizeLinear(w, sw, z) wd = DequantizeLinear(wq, sw, z)
        p = MatMul(xd, wd) y = Cast<to=1>(p) }}"""
    proto = parsed(text, w=w, z=np.int8(0), **scales)
    codes = (
        np.rint(v.astype(dtype).astype("f8") * s).clip(-128, 127) for v, s in ((x, 32), (w, 128))
    )
    y = (np.matmul(*codes) / 4096).astype(dtype).astype("f4")
    assert verdicts(proto, x.astype("f4"), y, "int8") == ["pass", "mismatch"]
