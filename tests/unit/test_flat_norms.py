"""Normalising values that are alike: an honest kernel passes, and a fault does not."""

import numpy as np
import pytest
from onnx_graphs import interpreter, model, node, normal, parsed, run

import parity
from parity.numerics.onnx import centring
from parity.numerics.onnx.noise import Emulation

EPSILON = np.float32(1e-5)
GAMMA, BETA = 1 + normal(8, seed=1, scale=0.2), normal(8, seed=2)
NORMS = {
    "layer": ("LayerNormalization", 17, 1, {"axis": 1}),
    "instance": ("InstanceNormalization", 17, 8, {}),
    "group": ("GroupNormalization", 21, 4, {"num_groups": 4}),
}
each_norm = pytest.mark.parametrize("kind", NORMS)


def norm(kind, size):
    op, opset, _, attributes = NORMS[kind]
    wide = (lambda w: np.repeat(w[:, None], size, 1)) if kind == "layer" else (lambda w: w)
    weights = {"gamma": wide(GAMMA), "beta": wide(BETA)}
    nodes = [node(op, "x gamma beta", "y", **attributes)]
    return model(nodes, {"x": [6, 8, size]}, "y", weights, opset=opset)


def levels(kind, size, spread=0.0, scale=0.1):
    """Each group of values lies around a level of its own."""
    level = normal(6, NORMS[kind][2], 1, seed=3, scale=scale)
    around = 1 + spread * normal(6, 8 * size).reshape(*level.shape[:2], -1)
    return (level * around).reshape(6, 8, size)


def folded(kind, x, beta=BETA):
    """One product and one sum for each value, in float32, as most kernels have it."""
    rows = x.reshape(6, NORMS[kind][2], -1)
    mean, variance = (
        np.broadcast_to(f(rows, -1, keepdims=True), rows.shape).reshape(x.shape)
        for f in (np.mean, np.var)
    )
    scale = GAMMA[:, None] / np.sqrt(variance + EPSILON)
    return x * scale + (beta[:, None] - mean * scale)


def judged(proto, x, y, precision="fp32"):
    return parity.judge(proto, {"x": x}, {"y": y}, precision=precision)


@each_norm
@pytest.mark.parametrize(("size", "spread"), [(1, 0), (7, 0), (7, 1e-6), (50, 1e-3)])
def test_a_folded_scale_passes_and_a_wrong_bias_does_not(kind, size, spread):
    proto, x = norm(kind, size), levels(kind, size, spread)
    for honest in (folded(kind, x), run(proto, {"x": x})["y"]):
        result = judged(proto, x, honest)
        assert result.verdict == "pass", result.message
    wrong = judged(proto, x, folded(kind, x, BETA + np.float32(3e-4) * (np.arange(8) == 2)))
    assert (wrong.verdict, wrong.stage) == ("mismatch", "engine")


@pytest.mark.parametrize("kind", ["layer", "group"])
def test_beyond_the_ceiling_the_precision_is_blamed_and_not_a_kernel(kind):
    x = levels(kind, 1, scale=50)
    result = judged(norm(kind, 1), x, folded(kind, x))
    assert (result.verdict, result.stage, result.cause.kind) == ("mismatch", "convert", "ceiling")


def test_one_flat_channel_hides_no_fault_in_the_others():
    x = normal(6, 8, 50)
    x[:, 0] = 0.3
    proto, y = norm("instance", 50), folded("instance", x)
    assert judged(proto, x, y).verdict == "pass"
    y[:, 5] *= np.float32(1.00002)
    assert judged(proto, x, y).verdict == "mismatch"


SPELLED = """(float[16,4,SIZE] x) => (float[16,4,SIZE] y) { t = Mul(x, g) m = MEAN(t) d = Sub(t, m)
    s = Mul(d, d) v = MEAN(s) w = Add(v, e) r = Sqrt(w) n = Div(d, r) y = Add(n, g) }"""


@pytest.mark.parametrize("mean", ["ReduceMean<axes=[-1]>", "GlobalAveragePool"])
@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize(("epsilon", "kind"), [(1e-2, None), (1e-6, "ceiling")])
def test_a_fused_fp16_kernel_may_round_the_mean_alone(mean, size, epsilon, kind):
    text = SPELLED.replace("MEAN", mean).replace("SIZE", str(size))
    proto = parsed(text, 17, e=np.float32(epsilon), g=np.float32(1.25))
    x = normal(16, 4, 1).astype("f2").astype("f4").repeat(size, 2)
    left = x * 1.25 - (x * 1.25).astype("f2")
    result = judged(proto, x, 1.25 + left / np.sqrt(left**2 + np.float32(epsilon)), "fp16")
    assert (result.cause and result.cause.kind) == kind, result.message
    if kind is None:
        assert judged(proto, x, np.full_like(x, 1.29), "fp16").stage == "engine"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("kind", [*NORMS, "spelled"])
def test_ordinary_values_and_zeros_get_no_further_noise(monkeypatch, kind, precision):
    x = normal(6, 8, 12) + 2
    x[0] = 0
    text = SPELLED.replace("MEAN", "ReduceMean<axes=[-1]>").replace("16,4,SIZE", "6,8,12")
    proto = norm(kind, 12) if kind in NORMS else parsed(text, 17, e=EPSILON, g=np.float32(1.25))

    def runs():
        return Emulation(interpreter(proto), {"x": x}, precision).spread("y", 3).runs

    with_centring = runs()
    monkeypatch.setattr(centring, "NORMS", ())
    monkeypatch.setattr(centring, "MEANS", ())
    np.testing.assert_array_equal(with_centring, runs())
