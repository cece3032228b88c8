"""Each other form of an op computes what the op does."""

import numpy as np
import onnx
import pytest
from onnx_graphs import interpreter, normal, parsed

from parity.numerics.onnx.rewrites import REWRITES, can_rewrite, rewritten

POOL = "AveragePool<kernel_shape=[3,4], strides=[2,3], ceil_mode=1, {}>(x)"
FORMS = [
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
]


def graph(opset, node):
    kind = "int64" if "Arg" in node else "float"
    text = f"(float[2,3,H,W] x) => ({kind}[] y) {{ y = {node} }}"
    return interpreter(parsed(text, opset, axes=np.int64([0, 2]), two=np.int64(2)))


@pytest.mark.parametrize(("opset", "node"), FORMS)
def test_the_meaning_is_kept(opset, node):
    old = graph(opset, node)
    new = rewritten(old, ["y"])
    assert [*new.model.graph.node] != [*old.network.model.graph.node]
    onnx.shape_inference.infer_shapes(new.model, check_type=True, strict_mode=True)
    for size in range(5, 9):
        feeds = {"x": normal(2, 3, size, size + 1) + np.float32(100 * ("Log" in node))}
        got, want = (own.run(feeds)["y"] for own in (interpreter(new.model), old))
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


def test_every_rewrite_is_tried():
    assert {node.split("<")[0].split("(")[0] for _, node in FORMS} == {*REWRITES}


@pytest.mark.parametrize(
    ("opset", "node"), [(12, "LogSoftmax<axis=1>(x)"), (19, POOL.format("pads=[2,2,2,2]"))]
)
def test_a_form_that_would_differ_is_not_offered(opset, node):
    old = graph(opset, node)
    assert not can_rewrite(old, old.network.nodes[0])
