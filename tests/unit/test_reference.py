"""The float64 reference against plain loops, which read the attributes as the case writes them."""

import numpy as np
import pytest
import spatial_samples
from op_loops import LOOPS, ON_CHANNELS
from op_samples import CASES, SAMPLES, ints, mask, one_node

from parity.case.schema import Case
from parity.errors import InputError
from parity.graph.ops import OPS
from parity.graph.reference import reference
from parity.graph.values import stream
from parity.graph.weights import load_weights


def test_every_op_has_samples_and_a_second_implementation():
    assert set(OPS) - set(spatial_samples.SAMPLES) == set(SAMPLES) == set(LOOPS)


@pytest.mark.parametrize("case", CASES)
def test_the_reference_agrees_with_loops(case):
    graph, node = case.resolve(), case.graph[-1]
    weights, feeds = load_weights(graph), graph.feeds(0)
    turned = case.layout == "NHWC" and node.op in ON_CHANNELS
    xs = [np.moveaxis(x, -1, 1) if turned else x for x in feeds.values()]
    own = {name: value.astype(float) for name, value in weights["y"].items()}
    want = LOOPS[node.op](node.attributes, own, *(x.astype(object) for x in xs))
    want = np.moveaxis(want, 1, -1) if turned else want

    got = reference(graph, weights, feeds)["y"]

    assert got.shape == want.shape == graph.tensors["y"].shape
    if (dtype := graph.tensors["y"].dtype) == "float32":
        np.testing.assert_allclose(got, want.astype(float), rtol=1e-12, atol=1e-13, strict=True)
    else:
        np.testing.assert_array_equal(got, want.astype("int64").astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("op", "attributes", "operands", "cause"),
    [
        ("add", {}, [(2, 3), ints((2, 3))], "one dtype"),
        ("add", {}, [(2, 3), (2,)], "do not broadcast"),
        ("add", {}, [mask((2,)), mask((2,))], "float32 or int32 inputs, not bool"),
        ("divide", {}, [ints((2,)), ints((2,))], "float32 inputs, not int32"),
        ("where", {}, [(2,), (2,), (2,)], "needs a bool"),
        ("clip", {}, [(2,)], "needs min, max or both"),
        ("clip", {"min": 1, "max": 0}, [(2,)], "above max"),
        ("reduce_sum", {}, [(2, 3)], "no axis"),
        ("reduce_sum", {"axes": [1, -2]}, [(2, 3, 4)], "axis 1 is named twice"),
        ("argmin", {}, [(3,)], "no axis"),
        ("matmul", {"transpose_a": True}, [(2, 3), (3, 4)], "cannot multiply"),
        ("matmul", {}, [(2, 2, 3), (3, 3, 4)], "do not broadcast"),
        ("slice", {"step": 0}, [(3,)], "should not be 0"),
        ("slice", {"start": 3}, [(3,)], "takes nothing"),
        ("split", {}, [(3,)], "do not divide"),
        ("split", {"index": 2}, [(4,)], "beyond 2 parts"),
        ("expand_dims", {"axis": -3}, [(3,)], "out of range"),
        ("tile", {"repeats": 2}, [(3, 2)], "needs 2 repeats"),
        ("depth_to_space", {}, [(1, 6, 2, 2)], "do not fill"),
        ("space_to_depth", {}, [(1, 1, 2, 3)], "do not divide"),
    ],
)
def test_an_invalid_use_is_refused(op, attributes, operands, cause):
    with pytest.raises(InputError, match=cause):
        one_node(op, attributes, operands).resolve()


def test_only_reshape_and_transpose_take_six_axes():
    nodes = [{"op": "reshape", "shape": [2] * 6}, {"op": "transpose", "order": [0, 1, 4, 2, 5, 3]}]
    inputs = {"x": {"shape": [64]}}
    graph = Case(inputs=inputs, graph=[*nodes, {"op": "reshape", "shape": -1}]).resolve()
    assert graph.tensors[graph.outputs[0]].shape == (64,)
    with pytest.raises(InputError, match="at most 5 axes, not 6"):
        Case(inputs=inputs, graph=[*nodes, {"op": "reverse"}]).resolve()


def test_each_input_has_a_domain():
    assert all(len(op.domain) == (op.arity or 2) for op in OPS.values())
    assert OPS["power"].domain == ("positive", "any")


@pytest.mark.parametrize("op", ["sigmoid", "softmax", "tanh"])
def test_large_inputs_do_not_overflow(op):
    graph = Case(inputs={"x": {"shape": [4, 9], "scale": 1e4}}, graph=[{"op": op}]).resolve()
    (got,) = reference(graph, load_weights(graph), graph.feeds(0)).values()
    assert np.isfinite(got).all()
    assert got.max() == pytest.approx(1)


def test_an_output_may_also_feed_later_nodes():
    nodes = [{"op": "relu", "name": "a"}, {"op": "add", "inputs": ["a", "a"], "name": "b"}]
    graph = Case(inputs={"x": {"shape": [3, 5]}}, graph=nodes, outputs=["a", "b"]).resolve()
    got = reference(graph, load_weights(graph), graph.feeds(0))
    np.testing.assert_array_equal(got["b"], 2 * got["a"])


def seeded(seed=0, *extra):
    nodes = [*extra, {"op": "dense", "units": 2, "name": "fc"}, {"op": "batch_norm", "name": "bn"}]
    return Case(inputs={"x": {"shape": [1, 3]}}, graph=nodes, seed=seed).resolve()


def test_seeded_values_are_pinned():
    graph = seeded()
    weights = load_weights(graph)
    assert graph.feeds(0)["x"][0].tolist() == pytest.approx([-0.9678237, 1.7906101, 1.6312127])
    assert weights["fc"]["weight"][0].tolist() == pytest.approx(
        [-0.6680605, -0.4964486, -0.74041337]
    )
    assert weights["bn"]["variance"].tolist() == pytest.approx([1.7652241, 0.013342984])


def test_values_are_keyed_by_seed_and_name():
    keys = [(0, "x"), (0, "y"), (1, "x"), (-1, "x"), (1, "1x"), (11, "x")]
    assert len({stream(*key).uniform() for key in keys}) == len(keys)


def test_weights_follow_the_seed_and_not_the_other_nodes():
    weight = load_weights(seeded())["fc"]["weight"]
    assert np.array_equal(weight, load_weights(seeded(0, {"op": "bias_add"}))["fc"]["weight"])
    assert not np.array_equal(weight, load_weights(seeded(1))["fc"]["weight"])
