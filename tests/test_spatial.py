"""The spatial and normalising ops: the reference against loops, and frameworks against it."""

from contextlib import closing

import numpy as np
import pytest
from op_samples import cases
from spatial_loops import LOOPS
from spatial_samples import SAMPLES, UNSUPPORTED

import parity
from parity.errors import UnsupportedError
from parity.frameworks.native import Native
from parity.frameworks.plan import make_plan
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.names import FRAMEWORKS

CASES = cases(SAMPLES)


@pytest.fixture(scope="module")
def checker():
    with parity.Checker() as opened:
        yield opened


@pytest.mark.parametrize("case", CASES)
def test_the_reference_agrees_with_loops(case):
    graph, (node,) = case.resolve(), case.graph
    weights, feeds = load_weights(graph), graph.feeds(0)
    turned = case.layout == "NHWC"
    (x,) = (np.moveaxis(x, -1, 1) if turned else x for x in feeds.values())
    own = {name: value.astype(float) for name, value in weights["y"].items()}
    want = LOOPS[node.op](node.attributes, own, x.astype(float))
    want = np.moveaxis(want, 1, -1) if turned else want

    got = reference(graph, weights, feeds)["y"]

    assert got.shape == graph.tensors["y"].shape
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-13, strict=True)


def agree(checker, framework, case):
    graph = case.within(framework).resolve()
    weights, feeds = load_weights(graph), graph.feeds(0)
    plan = make_plan(graph, framework, {})
    with closing(Native(checker.framework(framework), plan, weights)) as native:
        got = native.run(feeds)["y"]
    want = reference(graph, weights, feeds)["y"].astype("float32")
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-6, strict=True)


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
