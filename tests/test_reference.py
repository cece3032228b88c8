"""The float64 reference against plain loops, which read the attributes as the case writes them."""

import math

import numpy as np
import pytest
from op_samples import CASES, SAMPLES

from parity.checking.case import Case
from parity.graph.ops import OPS
from parity.graph.reference import reference
from parity.graph.seeded import stream
from parity.graph.weights import load_weights


def two(value):
    return value if isinstance(value, list) else [value, value]


def before_and_after(a, same_total):
    """The padding of the rows, and that of the columns."""
    padding = a.get("padding", 0)
    if padding == "same":
        return [(same_total(axis) // 2, math.ceil(same_total(axis) / 2)) for axis in (0, 1)]
    padding = two(padding)
    return [padding[:2], padding[2:]] if len(padding) == 4 else [(p, p) for p in padding]


def slide(a, x, channels, cell, stride=1):
    """Call ``cell(n, channel, taps)`` for each window; taps are (i, j, row, column) inside x."""
    kernel, step = two(a["kernel"]), two(a.get("stride", stride))
    gap, size = two(a.get("dilation", 1)), x.shape[2:]

    def same_total(axis):
        last_start = range(0, size[axis], step[axis])[-1]
        return max(last_start + (kernel[axis] - 1) * gap[axis] + 1 - size[axis], 0)

    rows, columns = (
        range(-before, size[axis] + after - (kernel[axis] - 1) * gap[axis], step[axis])
        for axis, (before, after) in enumerate(before_and_after(a, same_total))
    )
    y = np.zeros((len(x), channels, len(rows), len(columns)))
    for n, c, r, s in np.ndindex(*y.shape):
        taps = [
            (i, j, rows[r] + i * gap[0], columns[s] + j * gap[1]) for i, j in np.ndindex(*kernel)
        ]
        y[n, c, r, s] = cell(n, c, [t for t in taps if 0 <= t[2] < size[0] and 0 <= t[3] < size[1]])
    return y


def convolve(a, w, x, filters, groups):
    depth = x.shape[1] // groups

    def cell(n, o, taps):
        first = o // (filters // groups) * depth
        terms = (
            x[n, first + c, r, s] * w["weight"][o, c, i, j]
            for c in range(depth)
            for i, j, r, s in taps
        )
        return sum(terms) + (w["bias"][o] if a.get("bias") else 0)

    return slide(a, x, filters, cell)


def conv2d_transpose(a, w, x):
    kernel, step = two(a["kernel"]), two(a.get("stride", 1))
    crops = before_and_after(a, lambda axis: kernel[axis] - step[axis])
    size = [(x.shape[2 + k] - 1) * step[k] + kernel[k] - sum(crops[k]) for k in (0, 1)]
    y = np.zeros((len(x), a["filters"], *size))
    for n, c, r, s, i, j in np.ndindex(*x.shape, *kernel):
        row, column = r * step[0] + i - crops[0][0], s * step[1] + j - crops[1][0]
        if 0 <= row < size[0] and 0 <= column < size[1]:
            y[n, :, row, column] += x[n, c, r, s] * w["weight"][c, :, i, j]
    return each(y.shape, lambda *at: y[at] + (w["bias"][at[1]] if a.get("bias") else 0))


def pool(a, x, combine):
    def cell(n, c, taps):
        return combine([x[n, c, r, s] for _, _, r, s in taps])

    return slide(a, x, x.shape[1], cell, stride=a["kernel"])


def avg_pool(a, w, x):
    area = math.prod(two(a["kernel"]))
    return pool(a, x, lambda cells: sum(cells) / (area if a.get("count_padding") else len(cells)))


def each(shape, element):
    return np.array([element(*at) for at in np.ndindex(*shape)]).reshape(shape)


def pointwise(function):
    return lambda a, w, *xs: np.vectorize(lambda *values: function(a, *values))(*xs)


def batch_norm(a, w, x):
    def element(n, c, *rest):
        deviation = math.sqrt(w["variance"][c] + a["epsilon"])
        return w["gamma"][c] * (x[n, c][tuple(rest)] - w["mean"][c]) / deviation + w["beta"][c]

    return each(x.shape, element)


def upsample(a, w, x):
    k = a.get("factor", 2)
    shape = (*x.shape[:2], x.shape[2] * k, x.shape[3] * k)
    return each(shape, lambda n, c, r, s: x[n, c, r // k, s // k])


def pad(a, w, x):
    (top, bottom, left, right), (*lead, high, wide) = a["pads"], x.shape

    def element(n, c, r, s):
        r, s = r - top, s - left
        if a.get("mode") == "reflect":
            return x[n, c, min(abs(r), 2 * high - 2 - r), min(abs(s), 2 * wide - 2 - s)]
        return x[n, c, r, s] if 0 <= r < high and 0 <= s < wide else a["value"]

    return each((*lead, high + top + bottom, wide + left + right), element)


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
    "avg_pool": avg_pool,
    "batch_norm": batch_norm,
    "bias_add": lambda a, w, x: each(x.shape, lambda *at: x[at] + w["bias"][at[1]]),
    "concat": concat,
    "conv2d": lambda a, w, x: convolve(a, w, x, a["filters"], a.get("groups", 1)),
    "conv2d_transpose": conv2d_transpose,
    "dense": dense,
    "depthwise_conv2d": lambda a, w, x: convolve(
        a, w, x, x.shape[1] * a.get("multiplier", 1), x.shape[1]
    ),
    "flatten": lambda a, w, x: refilled(x, (len(x), x[0].size)),
    "gather": along(lambda a, v: [v[i] for i in np.ravel(a["indices"])], axis=0),
    "global_avg_pool": lambda a, w, x: avg_pool({"kernel": list(x.shape[2:])}, w, x),
    "identity": pointwise(lambda a, x: x),
    "leaky_relu": pointwise(lambda a, x: x * a["alpha"] if x < 0 else x),
    "matmul": matmul,
    "max_pool": lambda a, w, x: pool(a, x, max),
    "multiply": pointwise(lambda a, x, y: x * y),
    "pad": pad,
    "mish": pointwise(lambda a, x: x * math.tanh(math.log1p(math.exp(x)))),
    "upsample": upsample,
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
ON_CHANNELS = {
    "avg_pool",
    "batch_norm",
    "bias_add",
    "global_avg_pool",
    "max_pool",
    "pad",
    "upsample",
} | {op for op in LOOPS if "conv" in op}


def test_every_op_has_samples_and_a_second_implementation():
    assert set(OPS) == set(SAMPLES) == set(LOOPS)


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
