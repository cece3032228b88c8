"""Graphs as exporters and quantisers write them get a true answer."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_graphs import interpreter, normal, parsed

import parity
from parity.targets.tensorrt.narrow import from_bits, to_bits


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


@pytest.mark.parametrize(
    ("name", "dtype", "precision"),
    [("bfloat16", ml_dtypes.bfloat16, "bf16"), ("float8e4m3fn", ml_dtypes.float8_e4m3fn, "fp32")],
)
@pytest.mark.parametrize("stored", [lambda v: v, lambda v: v.view(f"u{v.itemsize}"), np.float32])
def test_narrow_floats_are_read_as_people_save_them(
    command, tmp_path, name, dtype, precision, stored
):
    to = getattr(onnx.TensorProto, name.upper())
    body = f"w = Cast<to=1>(x) d = Add(w, w) y = Cast<to={to}>(d)"
    onnx.save(parsed(f"({name}[2,8] x) => ({name}[2,8] y) {{ {body} }}"), tmp_path / "m.onnx")
    x = normal(2, 8).astype(dtype)
    np.savez(tmp_path / "in.npz", x=stored(x))
    for factor, status in ((2, 0), (4, 1)):
        np.savez(tmp_path / "out.npz", y=stored((x.astype("f4") * factor).astype(dtype)))
        files = ("m.onnx", "--inputs=in.npz", "--outputs=out.npz")
        done = command("judge", *files, f"--precision={precision}")
        assert done.returncode == status, done.stdout + done.stderr


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_an_engine_gets_and_gives_every_value_of_a_narrow_float(dtype):
    size = np.dtype(dtype).itemsize
    bits = np.arange(256**size).astype(f"u{size}")
    values = bits.view(dtype).astype(np.float32)
    np.testing.assert_array_equal(from_bits(bits), values)
    numbers = ~np.isnan(values)
    np.testing.assert_array_equal(to_bits(values, bits.dtype)[numbers], bits[numbers])
    assert np.isnan(from_bits(to_bits(np.float32("nan"), bits.dtype)))


def test_a_count_that_rounding_changes_is_no_fault_of_the_engine():
    text = (
        """(float[64] x) => (int64[1,?] y) { s = Mul(x, x) g = Greater(s, one) y = NonZero(g) }"""
    )
    proto, x = parsed(text, one=np.float32(1)), np.linspace(0.9999, 1.0001, 64, dtype="f4")
    near = parity.judge(proto, {"x": x}, {"y": np.zeros((1, 0), "i8")}, precision="fp16")
    assert (near.stage, near.cause.kind) == ("convert", "count changes")
    far = parity.judge(proto, {"x": x * 2}, {"y": np.zeros((1, 0), "i8")}, precision="fp16")
    assert (far.verdict, far.stage) == ("mismatch", "engine")


def test_a_quantiser_without_a_zero_point_keeps_its_negative_values():
    text = """(float[4,8] x) => (float[4,8] y) {
        q = QuantizeLinear<output_dtype=3>(x, s) y = DequantizeLinear(q, s) }"""
    x, scale = normal(4, 8), np.float32(1 / 32)
    y = np.rint(x / scale) * scale
    result = parity.judge(parsed(text, 21, s=scale), {"x": x}, {"y": y}, precision="int8")
    assert (result.verdict, result.metrics["y"].loss < 0.02) == ("pass", True)


def test_e5m2_is_judged_as_fp8():
    text = """(float[64] x) => (float[64] y) {
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"""
    proto = parsed(text, 21, s=np.float32(1), z=np.zeros((), ml_dtypes.float8_e5m2))
    assert interpreter(proto).network.precision == "fp8"
    x = normal(64)
    y = x.astype(ml_dtypes.float8_e5m2).astype("f4")
    assert verdicts(proto, x, y, "fp8") == ["pass", "mismatch"]
