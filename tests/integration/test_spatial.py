"""The spatial and normalising ops: the reference against loops, and frameworks against it."""

from contextlib import closing

import numpy as np
import pytest
from op_samples import cases
from spatial_loops import LOOPS
from spatial_samples import SAMPLES, UNSUPPORTED

import parity
from parity.case.conditions import NodePattern
from parity.errors import InputError, UnsupportedError
from parity.frameworks.native import Native
from parity.frameworks.plan import make_plan
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.registry import FRAMEWORKS

CASES = cases(SAMPLES)


@pytest.fixture(scope="module")
def checker():
    with parity.Checker() as opened:
        yield opened


@pytest.mark.parametrize("case", CASES)
def test_the_reference_agrees_with_loops(case):
    graph, (node,) = case.resolve(), case.graph
    weights, feeds = load_weights(graph), graph.feeds(0)
    turned = case.layout == "NHWC" and node.op not in ("l2_normalize", "layer_norm")
    (x,) = (np.moveaxis(x, -1, 1) if turned else x for x in feeds.values())
    own = {name: value.astype(float) for name, value in weights["y"].items()}
    want = LOOPS[node.op](node.attributes, own, x.astype(float))
    want = np.moveaxis(want, 1, -1) if turned else want

    got = reference(graph, weights, feeds)["y"]

    assert got.shape == graph.tensors["y"].shape
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-13, strict=True)


def agree(checker, framework, case, opened=None):
    graph = case.within(framework).resolve()
    weights, feeds = load_weights(graph), graph.feeds(0)
    plan = make_plan(graph, framework, opened or {})
    with closing(Native(checker.framework(framework), plan, weights)) as native:
        got = native.run(feeds)["y"]
    want = reference(graph, weights, feeds)["y"].astype("float32")
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-6, strict=True)


def on_image(*nodes):
    """A case whose batch size, height and width are variables."""
    vary = {
        name: {"min": 1, "max": 9, "example": n} for name, n in zip("NHW", (2, 7, 6), strict=True)
    }
    graph = [*nodes[:-1], {**nodes[-1], "name": "y"}]
    return parity.Case(vary=vary, inputs={"x": {"shape": ["N", 4, "H", "W"]}}, graph=graph)


@pytest.mark.parametrize(
    ("sample", "case"), [pytest.param(c.id, *c.values, id=c.id) for c in CASES]
)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_op_agrees_with_the_reference(checker, framework, sample, case):
    if sample.rpartition("-")[0] in UNSUPPORTED[framework]:
        with pytest.raises(UnsupportedError, match=f"(?i){framework}"):
            agree(checker, framework, case)
    else:
        agree(checker, framework, case)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        pytest.param(op, attributes, id=f"{op}-{number}")
        for op, samples in SAMPLES.items()
        for number, (attributes, shape) in enumerate(samples)
        if len(shape) == 4 and f"{op}-{number}" not in UNSUPPORTED["tensorflow"]
    ],
)
def test_tensorflow_takes_open_sizes(checker, op, attributes):
    agree(checker, "tensorflow", on_image({"op": op, **attributes}), {"N": 1, "H": 9, "W": 9})


@pytest.mark.parametrize("follower", ["batch_norm", "bias_add"])
def test_tensorflow_runs_what_follows_a_grouped_convolution(checker, follower):
    grouped = {"op": "conv2d", "filters": 6, "kernel": 3, "groups": 2}
    agree(checker, "tensorflow", on_image(grouped, {"op": follower}))


TRANSPOSED = {"op": "conv2d_transpose", "filters": 2, "kernel": 3, "stride": 2}


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (TRANSPOSED | {"groups": 4}, "groups do not divide"),
        (TRANSPOSED | {"output_padding": [0, 2]}, "smaller than the stride"),
        (TRANSPOSED | {"output_padding": 1, "padding": "same"}, "goes with neither"),
        (TRANSPOSED | {"output_padding": 1, "output_size": [16, 14]}, "goes with neither"),
        (TRANSPOSED | {"output_size": [17, 13]}, "height from 15 to 16"),
        (TRANSPOSED | {"output_size": [14, 10], "padding": "same"}, "width from 11 to 12"),
        (TRANSPOSED | {"padding": 7}, "crops away"),
        ({"op": "max_pool", "kernel": 7, "stride": 3, "ceil_mode": True}, "does not fit"),
        ({"op": "resize"}, "either size or scale"),
        ({"op": "resize", "size": 3, "scale": 2}, "either size or scale"),
        ({"op": "resize", "scale": 0.15}, "leaves nothing"),
        ({"op": "resize", "scale": 1e300}, "at most"),
        ({"op": "pad", "pads": [0, 0, 7, 0], "mode": "symmetric"}, "cannot reflect"),
        ({"op": "group_norm", "groups": 3}, "groups do not divide"),
        ({"op": "l2_normalize", "axis": 4}, "out of range"),
    ],
)
def test_an_impossible_node_is_refused(node, message):
    with pytest.raises(InputError, match=message):
        on_image(node).resolve()


def test_a_dialect_leaves_the_attributes_as_written():
    case = on_image(TRANSPOSED | {"padding": "same", "dilation": 2})
    graph = case.within("paddle").resolve()
    assert graph.tensors["y"].shape == (2, 2, 13, 12)
    assert case.resolve().tensors["y"].shape == (2, 2, 14, 12)
    assert make_plan(graph, "paddle", {})["nodes"][0]["attributes"]["dilation"] == (2, 2)
    assert NodePattern(op="conv2d_transpose", has={"dilation": 2}).matches(graph.steps[0].op)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_own_attribute_reaches_only_its_framework(framework):
    convolution = {"op": "conv2d", "filters": 2, "kernel": 1, "data_format": "NHWC"}
    case = on_image(convolution, {"op": "batch_norm", "fix_gamma": True})
    first, second = case.within(framework).resolve().steps
    assert (first.op.data_format == "NHWC") == (framework == "paddle")
    assert second.op.fix_gamma == (framework == "mxnet")
