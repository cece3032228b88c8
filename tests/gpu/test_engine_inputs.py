"""Engines with the inputs and outputs that need care in binding."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import normal, parsed

pytestmark = pytest.mark.gpu

MODELS = {
    "empty cache": (
        """(float[1,seq,8] x, float[1,past,8] cache) => (float[1,seq,8] y, float[1,?,8] present) {
        present = Concat<axis=1>(cache, x) k = Transpose<perm=[0,2,1]>(present) s = MatMul(x, k)
        p = Softmax(s) y = MatMul(p, present) }""",
        None,
    ),
    "shape as input": (
        "(float[2,12] x, int32[2] to) => (float[?,?] y) {"
        " s = Cast<to=7>(to) r = Reshape(x, s) y = Softmax(r) }",
        [{"x": normal(2, 12), "to": np.int32(to)} for to in ([4, 6], [3, 8])],
    ),
    "bf16": ("(bfloat16[2,8] x) => (bfloat16[2,8] y) { y = Mul(x, x) }", None),
    "float64": (
        "(double[4,32] x, double[32,8] w) => (double[4,8] y) { p = MatMul(x, w) y = Exp(p) }",
        [{"x": normal(4, 32, scale=0.2).astype("f8"), "w": normal(32, 8).astype("f8")}],
    ),
    "count from the data": (
        "(float[4,6] x) => (int64[2,?] y) { r = Relu(x) y = NonZero(r) }",
        None,
    ),
}


@pytest.mark.parametrize(("text", "inputs"), MODELS.values(), ids=MODELS)
def test_the_engine_is_right(check_model, tmp_path, text, inputs):
    onnx.save(parsed(text, 17), tmp_path / "m.onnx")
    fallback = dict.fromkeys(("fp16", "tf32"), "Only the binding is tested.")
    checked = check_model(
        tmp_path / "m.onnx", inputs=inputs, target="tensorrt", allow_fallback=fallback
    )
    if all(result.verdict == "unsupported" for result in checked.results):
        pytest.skip(checked.results[0].message)
    if "NonZero plugin" in checked.results[0].message:
        pytest.skip("TensorRT-RTX has no NonZero")
    assert checked.status == 0, [result.message for result in checked.results]


@pytest.mark.parametrize("name", ["int8", "fp8", "int4", "autocast"])
def test_a_model_from_model_optimizer_is_right(check_model, name):
    path = Path(__file__).parents[1] / f"support/data/modelopt/{name}.onnx"
    checked = check_model(path, target="tensorrt")
    for result in checked.results:
        if result.runtime.version.startswith("8."):
            pytest.skip("TensorRT 8 has no opset 20")
        if "rtx-int8-sum-overflows-fp16" in result.suspected:
            pytest.xfail(result.message)
        assert result.examples, result.message
        assert result.verdict in ("pass", "fallback"), result.message
