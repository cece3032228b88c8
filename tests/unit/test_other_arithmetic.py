"""Results that differ from ONNX Runtime's in how wide their arithmetic is."""

import numpy as np
import pytest
from onnx_graphs import interpreter, normal, parsed

from parity.checking.block_judge import BlockJudge
from parity.checking.comparator import Comparator
from parity.numerics.tolerances import tolerance


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def peaked():
    """One class has nearly all, as in a text recogniser."""
    x = normal(40, 6625, scale=0.01)
    x[:, 0] = 17.5
    return x


LONG = {
    "Softmax": (peaked(), softmax),
    "GlobalAveragePool": (
        np.float32(2.6) + normal(1, 96, 1, 1) + np.zeros((192, 192), "f4"),
        lambda x: x.mean((2, 3), keepdims=True),
    ),
}


@pytest.mark.parametrize("op", LONG)
@pytest.mark.parametrize(("gain", "agrees"), [(1, True), (1.002, False)])
def test_a_long_sum_may_be_more_exact_than_onnx_runtimes(op, gain, agrees):
    x, exact = LONG[op]
    graph = interpreter(parsed(f"(float{[*x.shape]} x) => (float[] y) {{ y = {op}(x) }}"))
    y = (exact(x.astype("f8")) * gain).astype("f4")
    _, found = BlockJudge(graph, "tf32", tolerance("tf32")).block("y", {"x": x, "y": y})
    assert found.agrees == agrees


@pytest.mark.parametrize(("dtype", "agrees"), [("f4", True), ("f2", False)])
def test_a_graph_of_float64_may_be_computed_in_float32(dtype, agrees):
    text = "(double[8,512] x, double[512,8] w) => (double[8,8] y) { p = MatMul(x, w) y = Sin(p) }"
    graph, rng = interpreter(parsed(text)), np.random.default_rng(0)
    feeds = {"x": rng.normal(size=(8, 512)), "w": rng.normal(size=(512, 8))}
    got = np.sin(feeds["x"].astype(dtype) @ feeds["w"].astype(dtype)).astype("f8")
    found = Comparator(feeds, {"y": "y"}).within({"y": got}, graph.run(feeds), graph, "fp32")
    assert found.agrees == agrees


@pytest.mark.parametrize(("gain", "agrees"), [(1, True), (1.02, False)])
def test_a_quantiser_of_fp16_may_divide_in_fp16(gain, agrees):
    text = """(float16[16,64] x) => (float16[16,64] y) {
        q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero) }"""
    scale, x = np.float16(0.04663), normal(16, 64).astype("f2")
    graph = interpreter(parsed(text, 21, scale=scale, zero=np.int8(0)))
    steps = np.rint(x * np.float16(gain / float(scale)))
    got, want = {"y": (steps * scale).astype("f4")}, graph.run({"x": x})
    assert (np.abs(got["y"] - want["y"]) > scale / 2).any()
    assert Comparator({"x": x}, {"y": "y"}).within(got, want, graph, "int8").agrees == agrees


@pytest.mark.parametrize(("gain", "agrees"), [(1, True), (1.01, False)])
def test_a_long_window_over_one_channel_may_be_summed_serially_in_fp16(gain, agrees):
    """As in the Fourier transform of an audio model, on TensorRT 8.5."""
    x, w = np.split(normal(96, 1, 1024, scale=0.2).astype("f2"), [64])
    text = "(float[64,1,1024] x) => (float[64,32,1] y) { y = Conv(x, w) }"
    graph, y = interpreter(parsed(text, w=w.astype("f4"))), np.float16(0)
    for tap in range(1024):
        y = (y + x[:, :, tap].astype("f4") * w[:, 0, tap]).astype("f2")
    tensors = {"x": x.astype("f4"), "y": (y[..., None] * np.float32(gain)).astype("f4")}
    _, found = BlockJudge(graph, "fp16", tolerance("fp16")).block("y", tensors)
    assert found.agrees == agrees


def test_an_evaluator_that_computes_something_else_adds_no_noise():
    """Before opset 13, a softmax is over all axes from its own on, unlike the evaluator's."""
    text = "(float[1,1000,4] x) => (float[1,1000,4] y) { y = Softmax<axis=1>(x) }"
    proto, feeds = parsed(text, 11), {"x": normal(1, 1000, 4, scale=3)}
    want = (graph := interpreter(proto)).run(feeds)
    got = {"y": want["y"] * np.float32(1.00005)}
    assert not Comparator(feeds, {"y": "y"}).within(got, want, graph, "fp32").agrees
