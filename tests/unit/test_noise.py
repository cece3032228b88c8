"""The tolerance fits the noise: it is never vacuous, and never cries wolf."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_graphs import interpreter, model, node, normal, run

import parity
from parity.formats import TF32
from parity.numerics.limits import Difference, Limits
from parity.numerics.onnx.noise import Emulation
from parity.numerics.onnx.quantise import activations, quantise


def judged(proto, x, y, precision="fp16", **options):
    return parity.judge(proto, {"x": x}, {"y": y}, precision=precision, **options)


def parsed(text, opset=17, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> m {text}')
    proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return proto


def detections():
    """Boxes in pixels and scores in one tensor. The lowest scores are clipped to 0."""
    weights = {"w": normal(16, 6, scale=0.4), "scale": np.float32([640] * 4 + [1] * 2)}
    nodes = [node("MatMul", "x w", "m"), node("HardSigmoid", "m", "s"), node("Mul", "s scale", "y")]
    proto, x = model(nodes, {"x": [200, 16]}, "y", weights), normal(200, 16, seed=1)
    return proto, x, run(proto, {"x": x})["y"]


def test_scores_do_not_hide_beside_boxes():
    proto, x, y = detections()
    assert judged(proto, x, y.astype("f2")).verdict == "pass"
    y[:, 5] += 0.04
    assert "at index 5 of axis 1" in judged(proto, x, y.astype("f2")).message


def test_an_exact_zero_may_not_become_one():
    proto, x, y = detections()
    y[np.flatnonzero(y[:, 4] == 0)[0], 4] = 1
    assert judged(proto, x, y.astype("f2")).verdict == "mismatch"


def test_a_gain_is_seen_below_the_noise_of_one_element():
    w, x = normal(4096, 64, scale=1 / 64), normal(256, 4096, seed=1)
    proto = model([node("MatMul", "x w", "y")], {"x": x.shape}, "y", {"w": w})
    result = judged(proto, x, (x @ w * 1.002).astype("f2"))
    assert result.metrics["y"].relative_l2 < result.metrics["y"].allowed
    assert "is scaled by 1.002" in result.message


def test_zeros_do_not_pass_after_an_underflow():
    nodes = [node("Mul", "x small", "a"), node("Mul", "a a", "q"), node("Mul", "q large", "y")]
    proto = model(nodes, {"x": [4, 16]}, "y", {"small": np.float32(4e-5), "large": np.float32(6e4)})
    result = judged(proto, normal(4, 16), np.zeros((4, 16), "f2"))
    assert (result.verdict, result.stage, result.cause.kind) == ("mismatch", "convert", "destroyed")


def test_one_score_near_zero_does_not_blame_the_precision():
    nodes = [node("Mul", "x x", "a"), node("Sub", "a near", "y")]
    proto = model(nodes, {"x": [1, 1]}, "y", {"near": np.float32(8.9995)})
    with pytest.raises(parity.CannotJudgeError, match="may be small by chance"):
        judged(proto, np.full((1, 1), 3, "f4"), np.full((1, 1), 1e-3, "f2"))


def test_an_edge_filter_on_a_smooth_image_may_sum_in_fp16():
    edges = np.repeat([1, -1], 7)[:, None] + normal(16, 3, 14, 14, scale=0.05)
    weights, x = (edges / 300).astype("f2"), (2 + normal(8, 3, 14, 14, scale=0.05)).astype("f2")
    proto = model(
        [node("Conv", "x w", "y")], {"x": [8, 3, 14, 14]}, "y", {"w": weights.astype("f4")}
    )
    terms = (x[:, None].astype("f4") * weights).transpose(0, 1, 3, 4, 2).reshape(8, 16, -1, 12)
    total = np.zeros((8, 16), "f2")
    for step in np.moveaxis(terms.sum(-1), -1, 0):
        total = (total + step).astype("f2")
    assert judged(proto, x.astype("f4"), total[..., None, None]).verdict == "pass"


def test_a_result_that_is_all_rounding_in_float32_cannot_be_told():
    nodes = [node("Add", "x large", "a"), node("Sub", "a large", "y")]
    proto = model(nodes, {"x": [4, 16]}, "y", {"large": np.float32(100)})
    with pytest.raises(parity.CannotJudgeError, match="as large as its values"):
        judged(proto, normal(4, 16, scale=1e-5), np.zeros((4, 16), "f4"), "fp32")


@pytest.mark.parametrize(
    ("strays", "explained", "kind"), [(4, 9, None), (400, 9, "ceiling"), (1, 1.5, "values")]
)
def test_a_few_elements_may_pass_the_ceiling_if_rounding_explains_them(strays, explained, kind):
    want = np.ones(10**6, "f4")
    got = want + 2 * (np.arange(10**6) < strays).astype("f4")
    _, finding = Difference(got, want).judge(Limits(each=1.0, rounding=explained))
    assert (finding and finding["kind"]) == kind


def test_onnx_runtimes_own_tanh_is_not_the_truth():
    nodes = [node("Tanh", f"t{n}" if n else "x", f"t{n + 1}" if n < 49 else "y") for n in range(50)]
    exact = x = normal(8, 64)
    for _ in nodes:
        exact = np.tanh(exact.astype("f8"))
    proto = model(nodes, {"x": x.shape})
    assert judged(proto, x, exact.astype("f4"), "fp32").verdict == "pass"
    assert judged(proto, x, exact.astype("f4") * 1.0001, "fp32").verdict == "mismatch"


def recurrent(op, gates, direction):
    sides = 1 + (direction == "bidirectional")
    weights = {
        "w": normal(sides, gates * 16, 12, seed=1, scale=0.3),
        "r": normal(sides, gates * 16, 16, seed=2, scale=0.3),
        "b": normal(sides, gates * 32, seed=3, scale=0.2),
        "n": np.int32([9, 4, 2]),
    }
    layer = node(op, "x w r b n", "y last", hidden_size=16, direction=direction)
    return model([layer], {"x": [9, 3, 12]}, "y", weights)


W = {"w": normal(12, 12, seed=1, scale=0.3)}
STEP = (
    "body = b (float[3,12] h, float[3,12] e) => (float[3,12] o) { s = Add(h, e) o = MatMul(s, w) }"
)
NESTED = {
    **{
        f"{op} {direction}": recurrent(op, gates, direction)
        for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1))
        for direction in ("forward", "reverse", "bidirectional")
    },
    "Einsum": model(
        [node("Einsum", "x w", "y", equation="tbi,io->tbo")], {"x": [9, 3, 12]}, "y", W
    ),
    "Attention": parsed(
        "(float[9,3,12] x) => (float[9,3,12] y) "
        "{ y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x) }",
        opset=23,
    ),
    "Scan": parsed(
        f"(float[9,3,12] x) => (float[3,12] y) {{ y = Scan<num_scan_inputs=1, {STEP}>(h0, x) }}",
        h0=np.zeros((3, 12), "f4"),
        **W,
    ),
    "Loop": parsed(
        """(float[9,3,12] x) => (float[9,3,12] y) { y = Loop<body = b (int64 i, bool c,
        float[9,3,12] h) => (bool d, float[9,3,12] o) { d = Identity(c) o = MatMul(h, w) }
        >(n, , x) }""",
        n=np.array(3),
        **W,
    ),
    "If": parsed(
        """(float[9,3,12] x) => (float[9,3,12] y) { y = If<
        then_branch = t () => (float[9,3,12] a) { a = MatMul(x, w) },
        else_branch = e () => (float[9,3,12] b) { b = Neg(x) }>(yes) }""",
        yes=np.array(True),
        **W,
    ),
}


@pytest.mark.parametrize("proto", NESTED.values(), ids=NESTED)
def test_products_inside_a_node_get_their_noise(proto):
    x = normal(9, 3, 12, seed=5)
    cut = onnx.ModelProto.FromString(proto.SerializeToString())
    for entry in (entry for entry in cut.graph.initializer if entry.name in ("w", "r")):
        entry.CopyFrom(
            numpy_helper.from_array(TF32.round(numpy_helper.to_array(entry)), entry.name)
        )
    y = run(cut, {"x": TF32.round(x)})["y"]
    assert judged(proto, x, y, "tf32").verdict == "pass"
    assert judged(proto, x, y, "fp32").verdict == "mismatch"
    assert judged(proto, x, y * 1.02, "tf32").verdict == "mismatch"
    spread = Emulation(interpreter(proto), {"x": x}, "fp32").spread("y", 2)
    assert all(np.abs(own - spread.plain).max() < 2e-5 for own in spread.runs)


def quantised_chain(depth, reach):
    weights = {f"w{n}": np.linalg.qr(normal(32, 32, seed=n))[0].astype("f4") for n in range(depth)}
    names = ["x", *(f"t{n}" for n in range(1, depth)), "y"]
    nodes = [node("MatMul", f"{names[n]} w{n}", names[n + 1]) for n in range(depth)]
    graph = interpreter(model(nodes, {"x": [16, 32]}, "y", weights))
    proto = quantise(graph, "int8", dict.fromkeys(activations(graph), reach)).model
    x = normal(16, 32, seed=1)
    return proto, x, interpreter(proto).run({"x": x})["y"]


def test_a_halved_output_of_a_deep_int8_network_fails():
    proto, x, y = quantised_chain(100, 4.0)
    lenient = parity.Override(loss=1.0, reason="It is deep.")
    assert judged(proto, x, y, "int8", tolerance=lenient).verdict == "pass"
    assert judged(proto, x, y / 2, "int8", tolerance=lenient).verdict == "mismatch"


@pytest.mark.parametrize(("reach", "stage"), [(4.0, None), (400.0, "convert")])
def test_a_quantised_models_loss_is_shown_and_gated(reach, stage):
    result = judged(*quantised_chain(2, reach), "int8")
    assert result.stage == stage
    assert result.metrics["y"].loss > (0.1 if stage else 0.005)
