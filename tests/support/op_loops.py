"""The ops of op_samples as plain loops, which read the attributes as the case writes them.

Integers arrive as Python's own, so the caller has to wrap the results around.
"""

import math
from fractions import Fraction
from statistics import NormalDist, fmean

import numpy as np


def each(shape, element):
    return np.array([element(*at) for at in np.ndindex(*shape)]).reshape(shape)


def pointwise(function):
    return lambda a, w, *xs: np.vectorize(lambda *values: function(a, *values), [object])(*xs)


def dense(a, w, x):
    def element(*at):
        return math.fsum(x[at[:-1]] * w["weight"][at[-1]]) + w["bias"][at[-1]]

    return each((*x.shape[:-1], a["units"]), element)


def matmul(a, w, left, right):
    def line(x, leading, index, column):
        own = leading[len(leading) + 2 - x.ndim :]
        matrix = x[tuple(i % size for i, size in zip(own, x.shape, strict=False))]
        return matrix[:, index] if column else matrix[index]

    def element(*at):
        row = line(left, at[:-2], at[-2], a.get("transpose_a"))
        return math.fsum(row * line(right, at[:-2], at[-1], not a.get("transpose_b")))

    rows = left.shape[-1 if a.get("transpose_a") else -2]
    columns = right.shape[-2 if a.get("transpose_b") else -1]
    return each((*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), rows, columns), element)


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


def reduction(function):
    def loop(a, w, x):
        axes = [axis % x.ndim for axis in np.ravel(a.get("axes", range(x.ndim)))]
        groups = {}
        for at in np.ndindex(*x.shape):
            key = tuple(0 if axis in axes else index for axis, index in enumerate(at))
            groups.setdefault(key, []).append(x[at])
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        y = each(shape, lambda *at: function(groups[at]))
        return y if a.get("keepdims") else squeeze({"axes": axes}, w, y)

    return loop


def position(best):
    def loop(a, w, x):
        first = reduction(lambda values: values.index(best(values)))
        return first({**a, "axes": a.get("axis", -1)}, w, x)

    return loop


def expand_dims(a, w, x):
    shape = list(x.shape)
    shape.insert(a.get("axis", 0) % (x.ndim + 1), 1)
    return refilled(x, shape)


def split(a, values):
    parts = a.get("parts", 2)
    return [v for i, v in enumerate(values) if i * parts // len(values) == a.get("index", 0)]


def tile(a, w, x):
    return each(np.multiply(x.shape, a["repeats"]), lambda *at: x[tuple(np.mod(at, x.shape))])


def depth_to_space(a, w, x):
    k = a.get("block_size", 2)
    batch, channels, high, wide = len(x), x.shape[1] // k**2, x.shape[2] * k, x.shape[3] * k

    def element(n, c, r, s):
        return x[n, (r % k * k + s % k) * channels + c, r // k, s // k]

    return each((batch, channels, high, wide), element)


def space_to_depth(a, w, x):
    k, (batch, channels, high, wide) = a.get("block_size", 2), x.shape

    def element(n, depth, r, s):
        cell, c = divmod(depth, channels)
        return x[n, c, r * k + cell // k, s * k + cell % k]

    return each((batch, channels * k * k, high // k, wide // k), element)


def gelu(a, x):
    if a.get("approximate"):
        return x / (1 + math.exp(-math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)))
    return x * NormalDist().cdf(x)


def elu(x, alpha):
    return max(x, 0) + alpha * (math.exp(min(x, 0)) - 1)


def prelu(a, w, x):
    return each(x.shape, lambda *at: max(x[at], 0) + w["weight"][at[1]] * min(x[at], 0))


def quotient(x, y):
    return math.floor(Fraction(x) / Fraction(y))


def log_sum_exp(values):
    return math.log(math.fsum(map(math.exp, values)))


def middle(*values):
    return sorted(values)[1]


FUNCTIONS = {
    "abs": lambda x: max(x, -x),
    "add": lambda x, y: x + y,
    "ceil": math.ceil,
    "cos": math.cos,
    "divide": lambda x, y: x / y,
    "equal": lambda x, y: x == y,
    "erf": lambda x: 2 * NormalDist().cdf(x * math.sqrt(2)) - 1,
    "exp": math.exp,
    "floor": math.floor,
    "floor_divide": quotient,
    "greater": lambda x, y: x > y,
    "hard_sigmoid": lambda x: middle(0, (x + 3) / 6, 1),
    "hard_swish": lambda x: 0 if x < -3 else x if x > 3 else x * (x + 3) / 6,
    "identity": lambda x: x,
    "less": lambda x, y: x < y,
    "log": math.log,
    "maximum": max,
    "minimum": min,
    "mish": lambda x: x * math.tanh(math.log1p(math.exp(x))),
    "mod": lambda x, y: x - y * quotient(x, y),
    "multiply": lambda x, y: x * y,
    "negative": lambda x: -x,
    "power": math.pow,
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: middle(0, x, 6),
    "round": round,
    "selu": lambda x: 1.05070098735548049342 * elu(x, 1.67326324235437728482),
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "sign": lambda x: (x > 0) - (x < 0),
    "silu": lambda x: x / (1 + math.exp(-x)),
    "sin": math.sin,
    "softplus": lambda x: math.log1p(math.exp(x)),
    "softsign": lambda x: x / (1 + abs(x)),
    "sqrt": math.sqrt,
    "square": lambda x: x * x,
    "subtract": lambda x, y: x - y,
    "tanh": lambda x: 1 - 2 / (math.exp(2 * x) + 1),
    "where": lambda condition, x, y: x if condition else y,
}

LOOPS = {
    **{op: pointwise(lambda a, *values, f=f: f(*values)) for op, f in FUNCTIONS.items()},
    "affine": pointwise(lambda a, x: a["offset"] + a["factor"] * x),
    "argmax": position(max),
    "argmin": position(min),
    "cast": pointwise(lambda a, x: {"float32": float, "bool": bool}.get(a["dtype"], int)(x)),
    "clip": pointwise(lambda a, x: middle(a.get("min", -math.inf), x, a.get("max", math.inf))),
    "concat": concat,
    "cumsum": along(lambda a, v: [math.fsum(v[: i + 1]) for i in range(len(v))]),
    "dense": dense,
    "depth_to_space": depth_to_space,
    "elu": pointwise(lambda a, x: elu(x, a.get("alpha", 1))),
    "expand_dims": expand_dims,
    "flatten": lambda a, w, x: refilled(x, (len(x), x[0].size)),
    "gather": along(lambda a, v: [v[i] for i in np.ravel(a["indices"])], axis=0),
    "gelu": pointwise(gelu),
    "leaky_relu": pointwise(lambda a, x: x * a["alpha"] if x < 0 else x),
    "log_softmax": along(lambda a, v: [x - log_sum_exp(v) for x in v]),
    "logsumexp": reduction(log_sum_exp),
    "matmul": matmul,
    "prelu": prelu,
    "reduce_max": reduction(max),
    "reduce_mean": reduction(fmean),
    "reduce_min": reduction(min),
    "reduce_prod": reduction(math.prod),
    "reduce_sum": reduction(sum),
    "reshape": reshape,
    "reverse": along(lambda a, v: list(reversed(v)), axis=0),
    "slice": along(lambda a, v: list(v)[a.get("start") : a.get("stop") : a.get("step")], axis=0),
    "softmax": along(lambda a, v: [1 / sum(math.exp(other - x) for other in v) for x in v]),
    "space_to_depth": space_to_depth,
    "split": along(split, axis=0),
    "squeeze": squeeze,
    "tile": tile,
    "top_k": along(lambda a, v: ranked(v)[: a["k"]]),
    "transpose": transpose,
}
ON_CHANNELS = {"depth_to_space", "prelu", "space_to_depth"}
