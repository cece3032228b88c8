"""Each framework's own ops against the float64 reference."""

from contextlib import closing

import numpy as np
import pytest
from op_samples import CASES, UNSUPPORTED, one_node, whole

import parity
from parity.errors import UnsupportedError
from parity.frameworks.native import Native
from parity.frameworks.plan import make_plan
from parity.graph.reference import reference
from parity.graph.weights import load_weights
from parity.registry import FRAMEWORKS


@pytest.fixture(scope="module")
def checker():
    with parity.Checker() as opened:
        yield opened


def agree(checker, framework, graph, opened=None):
    weights, feeds = load_weights(graph), graph.feeds(0)
    plan = make_plan(graph, framework, opened or {})
    with closing(Native(checker.framework(framework), plan, weights)) as native:
        got = native.run(feeds)
    for name, want in reference(graph, weights, feeds).items():
        want = want.astype(graph.tensors[name].dtype)
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got[name], want, rtol=1e-5, atol=2e-6, strict=True)
        else:
            np.testing.assert_array_equal(got[name], want, strict=True)


@pytest.mark.parametrize(
    ("sample", "case"), [pytest.param(c.id, *c.values, id=c.id) for c in CASES]
)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_op_agrees_with_the_reference(checker, framework, sample, case):
    sample = sample.rpartition("-")[0]
    if sample in UNSUPPORTED[framework]:
        with pytest.raises(UnsupportedError, match=f"(?i){framework}"):
            agree(checker, framework, case.within(framework).resolve())
    else:
        agree(checker, framework, case.within(framework).resolve())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_graph_keeps_its_layout_between_ops_of_each_kind(checker, framework, layout):
    case = parity.Case(
        layout=layout,
        vary={"N": {"min": 1, "max": 4, "example": 3}},
        inputs={"x": {"shape": ["N", 4, 6, 5]}, "row": {"shape": [1, 1, 1, 5]}},
        graph=[
            {"op": "batch_norm", "name": "normed"},
            {"op": "multiply", "inputs": ["row", "normed"]},
            {"op": "softmax", "axis": 1},
            {"op": "conv2d", "filters": 3, "kernel": 2},
            {"op": "tanh"},
            {"op": "reshape", "shape": [0, -1], "name": "flat"},
        ],
        outputs=["flat", "normed"],
    )
    agree(checker, framework, case.within(framework).resolve(), {"N": 2})


@pytest.mark.parametrize("dtype", ["int8", "int32"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_integers_are_moved_unchanged(checker, framework, dtype):
    nodes = [
        {"op": "gather", "indices": [3, 0], "axis": 2},
        {"op": "transpose", "order": [2, 0, 1]},
        {"op": "identity", "name": "moved"},
        {"op": "concat", "axis": 1, "inputs": ["moved", "moved"]},
        {"op": "reshape", "shape": [0, 1, -1, 3]},
        {"op": "squeeze", "axes": 1},
        {"op": "flatten"},
    ]
    case = parity.Case(inputs={"x": {"shape": [2, 3, 4], "dtype": dtype}}, graph=nodes)
    agree(checker, framework, case.within(framework).resolve())


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_halves_are_rounded_as_the_framework_does(checker, framework):
    nodes = [{"op": "affine", "offset": 0.5}, {"op": "round"}]
    case = parity.Case(inputs={"x": whole((40,))}, graph=nodes)
    agree(checker, framework, case.within(framework).resolve())


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_remainder_by_zero_is_the_frameworks_own(checker, framework):
    case = one_node("mod", {}, [(40,), whole((40,), -1, 2)])
    agree(checker, framework, case.within(framework).resolve())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_masks_and_mixed_ranks_keep_their_layout(checker, framework, layout):
    case = parity.Case(
        layout=layout,
        vary={"N": {"min": 1, "max": 4, "example": 3}},
        inputs={"x": {"shape": ["N", 4, 6, 8]}, "row": {"shape": [8]}},
        graph=[
            {"op": "prelu", "name": "bent"},
            {"op": "maximum", "inputs": ["row", "bent"], "name": "top"},
            {"op": "greater", "inputs": ["bent", "x"], "name": "above"},
            {"op": "where", "inputs": ["above", "top", "x"]},
            {"op": "space_to_depth"},
            {"op": "slice", "axis": 0, "stop": 9},
            {"op": "reduce_max", "axes": 1, "name": "y"},
        ],
        outputs=["y", "above"],
    )
    agree(checker, framework, case.within(framework).resolve(), {"N": 2})


def test_bools_and_integers_get_through_the_whole_chain(checker):
    case = parity.Case(
        vary={"N": {"min": 1, "max": 4, "example": 3}},
        inputs={name: {"shape": ["N", 5], "dtype": "int32"} for name in "ab"},
        graph=[
            {"op": "greater", "inputs": ["a", "b"], "name": "above"},
            {"op": "multiply", "inputs": ["a", "b"], "name": "product"},
        ],
        outputs=["above", "product"],
        frameworks=[*FRAMEWORKS],
        targets=["onnxruntime"],
        precisions=["fp32"],
        examples=2,
    )
    verdicts = {result.framework: result.verdict for result in checker.check_case(case)}
    assert verdicts == dict.fromkeys(FRAMEWORKS, "pass")
