"""Each other form of an op computes what the op does."""

import numpy as np
import onnx
import pytest
from onnx_graphs import interpreter, normal, parsed

from parity.numerics.onnx.rewrites import BARRIERS, FORMS, rewritten

POOL = "AveragePool<kernel_shape=[3,4], strides=[2,3], ceil_mode=1, {}>(x)"
NODES = [
    (17, "ReduceLogSumExp<axes=[1,3]>(x)"),
    (12, "ReduceLogSumExp<axes=[-1], keepdims=0>(x)"),
    (18, "ReduceLogSumExp<keepdims=0>(x, axes)"),
    (18, "ReduceLogSumExp(x)"),
    (17, "LogSoftmax<axis=1>(x)"),
    (18, "LogSoftmax(x)"),
    (19, POOL.format("pads=[1,1,1,1], count_include_pad=1")),
    (19, POOL.format("pads=[1,0,0,1], count_include_pad=0")),
    (19, POOL.format("count_include_pad=1")),
    (17, "Selu<alpha=2.0>(x)"),
    (17, "Pow(x, two)"),
    (17, "Softmax(x)"),
    (12, "Softmax(x)"),
    (17, "ArgMax<axis=2, keepdims=0>(x)"),
    (17, "ArgMin<axis=-1>(x)"),
    (17, "Elu<alpha=1.7>(x)"),
    (17, "LpNormalization<axis=1>(x)"),
    (18, "LpNormalization<p=1>(x)"),
    (17, 'Clip(x, half, "")'),
    (17, 'Clip(x, "", half)'),
    (12, 'Resize<mode="nearest">(x, nothing, thirds)'),
    (17, 'Resize<mode="linear">(x, "", thirds)'),
    (17, "Squeeze(x, no_axes)"),
    (12, "Squeeze(x)"),
]


WEIGHTS = {
    "axes": np.int64([0, 2]),
    "two": np.int64(2),
    "half": np.float32(0.5),
    "thirds": np.float32([1, 1, 2 / 3, 5 / 3]),
    "nothing": np.float32([]),
    "no_axes": np.int64([]),
}
FIXED = {"Resize": (2, 3, 6, 9), "Squeez": (2, 1, 6, 1)}


def graph(opset, node, shape=None):
    kind = "int64" if "Arg" in node else "float"
    sizes = ",".join(map(str, shape or FIXED.get(node[:6], (2, 3, "H", "W"))))
    text = f"(float[{sizes}] x) => ({kind}[] y) {{ y = {node} }}"
    return interpreter(parsed(text, opset, **WEIGHTS))


def offered(old, rewrites=FORMS):
    return [rewrite for rewrite in rewrites if rewrite.form(old, old.network.nodes[0])]


@pytest.mark.parametrize(("opset", "node"), NODES)
def test_the_meaning_is_kept(opset, node):
    old = graph(opset, node)
    assert offered(old)
    for rewrite in offered(old):
        new = rewritten(old, {"y": rewrite})
        assert [*new.model.graph.node] != [*old.network.model.graph.node]
        onnx.shape_inference.infer_shapes(new.model, check_type=True, strict_mode=True)
        for size in range(5, 9):
            x = normal(*FIXED.get(node[:6], (2, 3, size, size + 1)), scale=3)
            feeds = {"x": x + np.float32(100 * ("Log" in node))}
            got, want = (own.run(feeds)["y"] for own in (interpreter(new.model), old))
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


def test_every_rewrite_is_tried():
    assert {rewrite for own in NODES for rewrite in offered(graph(*own))} == {*FORMS}


@pytest.mark.parametrize(
    ("opset", "node", "shape"),
    [
        (19, POOL.format("pads=[2,2,2,2]"), None),
        (17, 'Resize(x, "", thirds)', (2, 3, 7, 9)),
        (17, 'Resize(x, "", thirds)', (2, 3, "H", 9)),
        (17, "Squeeze(x)", (1, "H")),
        (17, "Clip(x, half, half)", None),
    ],
)
def test_a_form_that_would_differ_is_not_offered(opset, node, shape):
    assert not offered(graph(opset, node, shape))


@pytest.mark.parametrize("barrier", BARRIERS)
def test_a_barrier_changes_no_bit(barrier):
    old = interpreter(parsed("(float[N] x) => (float[N] y) { t = Neg(x) y = Abs(t) }", 17))
    new = rewritten(old, {"t": barrier})
    onnx.checker.check_model(new.model, full_check=True)
    assert len(new.nodes) > 2
    feeds = {"x": np.float32([0, -1e-40, np.inf, -np.inf, np.nan, 3])}
    np.testing.assert_array_equal(interpreter(new.model).run(feeds)["y"], np.abs(feeds["x"]))
