"""The float64 reference against plain loops, which read the attributes as the case writes them."""

import math

import numpy as np
import pytest
import spatial_samples
from op_samples import CASES, SAMPLES

from parity.checking.case import Case
from parity.graph.ops import OPS
from parity.graph.reference import reference
from parity.graph.seeded import stream
from parity.graph.weights import load_weights


def each(shape, element):
    return np.array([element(*at) for at in np.ndindex(*shape)]).reshape(shape)


def pointwise(function):
    return lambda a, w, *xs: np.vectorize(lambda *values: function(a, *values))(*xs)


def dense(a, w, x):
    def element(*at):
        return math.fsum(x[at[:-1]] * w["weight"][at[-1]]) + w["bias"][at[-1]]

    return each((*x.shape[:-1], a["units"]), element)


def matmul(a, w, left, right):
    def element(*at):
        return math.fsum(left[at[:-1]] * right[at[:-2]][:, at[-1]])

    return each((*left.shape[:-1], right.shape[-1]), element)


def along(function, axis=-1):
    return lambda a, w, x: np.apply_along_axis(lambda v: function(a, v), a.get("axis", axis), x)


def ranked(values):
    return sorted(range(len(values)), key=lambda index: -values[index])


def refilled(x, shape):
    values = iter(x[at] for at in np.ndindex(*x.shape))
    return each(shape, lambda *at: next(values))


def reshape(a, w, x):
    shape = [x.shape[axis] if size == 0 else size for axis, size in enumerate(a["shape"])]
    return refilled(x, [x.size // -math.prod(shape) if size == -1 else size for size in shape])


def squeeze(a, w, x):
    axes = [axis % x.ndim for axis in a.get("axes", range(x.ndim))]
    return refilled(x, [n for axis, n in enumerate(x.shape) if n > 1 or axis not in axes])


def transpose(a, w, x):
    order = a["order"]
    source = [order.index(axis) for axis in range(x.ndim)]
    return each([x.shape[k] for k in order], lambda *at: x[tuple(at[k] for k in source)])


def concat(a, w, *xs):
    slices = [part for x in xs for part in np.moveaxis(x, a["axis"], 0)]
    return np.moveaxis(np.array(slices), 0, a["axis"])


LOOPS = {
    "add": pointwise(lambda a, x, y: x + y),
    "argmax": along(lambda a, v: ranked(v)[0]),
    "concat": concat,
    "dense": dense,
    "flatten": lambda a, w, x: refilled(x, (len(x), x[0].size)),
    "gather": along(lambda a, v: [v[i] for i in np.ravel(a["indices"])], axis=0),
    "identity": pointwise(lambda a, x: x),
    "leaky_relu": pointwise(lambda a, x: x * a["alpha"] if x < 0 else x),
    "matmul": matmul,
    "multiply": pointwise(lambda a, x, y: x * y),
    "mish": pointwise(lambda a, x: x * math.tanh(math.log1p(math.exp(x)))),
    "relu": pointwise(lambda a, x: max(x, 0.0)),
    "reshape": reshape,
    "sigmoid": pointwise(lambda a, x: 1 / (1 + math.exp(-x))),
    "softmax": along(lambda a, v: [1 / sum(math.exp(other - x) for other in v) for x in v]),
    "squeeze": squeeze,
    "subtract": pointwise(lambda a, x, y: x - y),
    "tanh": pointwise(lambda a, x: 1 - 2 / (math.exp(2 * x) + 1)),
    "top_k": along(lambda a, v: ranked(v)[: a["k"]]),
    "transpose": transpose,
}
ON_CHANNELS = set()


def test_every_op_has_samples_and_a_second_implementation():
    assert set(OPS) - set(spatial_samples.SAMPLES) == set(SAMPLES) == set(LOOPS)


@pytest.mark.parametrize("case", CASES)
def test_the_reference_agrees_with_loops(case):
    graph, (node,) = case.resolve(), case.graph
    weights, feeds = load_weights(graph), graph.feeds(0)
    turned = case.layout == "NHWC" and node.op in ON_CHANNELS
    xs = [np.moveaxis(x, -1, 1) if turned else x for x in feeds.values()]
    own = {name: value.astype(float) for name, value in weights["y"].items()}
    want = LOOPS[node.op](node.attributes, own, *(x.astype(float) for x in xs))
    want = np.moveaxis(want, 1, -1) if turned else want

    got = reference(graph, weights, feeds)["y"]

    assert got.shape == want.shape == graph.tensors["y"].shape
    assert got.dtype == ("float64" if graph.tensors["y"].dtype == "float32" else "int32")
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-13)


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
