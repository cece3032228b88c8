"""The spatial and normalising ops as plain loops over NCHW tensors."""

import math

import numpy as np


def each(shape, element):
    return np.array([element(*at) for at in np.ndindex(*shape)]).reshape(shape)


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
    """Call ``cell(n, channel, taps)`` for each window; taps are (i, j, row, column).

    They lie inside x, or in padding that counts.
    """
    kernel, step = two(a["kernel"]), two(a.get("stride", stride))
    gap, size = two(a.get("dilation", 1)), x.shape[2:]

    def same_total(axis):
        last_start = range(0, size[axis], step[axis])[-1]
        return max(last_start + (kernel[axis] - 1) * gap[axis] + 1 - size[axis], 0)

    def starts(axis, before, after):
        last = size[axis] + after - (kernel[axis] - 1) * gap[axis] - 1
        return range(-before, last + (step[axis] if a.get("ceil_mode") else 1), step[axis])

    pads = before_and_after(a, same_total)
    rows, columns = (starts(axis, *pads[axis]) for axis in (0, 1))
    counted = [(0, 0), (0, 0)] if not a.get("count_padding") else pads

    def inside(axis, at):
        return -counted[axis][0] <= at < size[axis] + counted[axis][1]

    y = np.zeros((len(x), channels, len(rows), len(columns)))
    for n, c, r, s in np.ndindex(*y.shape):
        taps = [
            (i, j, rows[r] + i * gap[0], columns[s] + j * gap[1]) for i, j in np.ndindex(*kernel)
        ]
        y[n, c, r, s] = cell(n, c, [t for t in taps if inside(0, t[2]) and inside(1, t[3])])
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
    kernel, step, gap = two(a["kernel"]), two(a.get("stride", 1)), two(a.get("dilation", 1))
    full = [(x.shape[2 + k] - 1) * step[k] + (kernel[k] - 1) * gap[k] + 1 for k in (0, 1)]
    size = a.get("output_size", [x.shape[2 + k] * step[k] for k in (0, 1)])
    crops = before_and_after(a, lambda axis: max(full[axis] - size[axis], 0))
    if a.get("padding") != "same" and "output_size" not in a:
        size = [full[k] - sum(crops[k]) + two(a.get("output_padding", 0))[k] for k in (0, 1)]
    y = np.zeros((len(x), a["filters"], *size))
    depth, width = x.shape[1] // a.get("groups", 1), a["filters"] // a.get("groups", 1)
    for n, c, r, s, o, i, j in np.ndindex(*x.shape, width, *kernel):
        row, column = r * step[0] + i * gap[0] - crops[0][0], s * step[1] + j * gap[1] - crops[1][0]
        if 0 <= row < size[0] and 0 <= column < size[1]:
            y[n, c // depth * width + o, row, column] += x[n, c, r, s] * w["weight"][c, o, i, j]
    return each(y.shape, lambda *at: y[at] + (w["bias"][at[1]] if a.get("bias") else 0))


def pool(a, x, combine):
    def cell(n, c, taps):
        high, wide = x.shape[2:]
        return combine(
            [x[n, c, r, s] if 0 <= r < high and 0 <= s < wide else 0 for *_, r, s in taps]
        )

    return slide(a, x, x.shape[1], cell, stride=a["kernel"])


def mean(cells):
    return math.fsum(cells) / len(cells) if len(cells) else 0.0


def largest(cells):
    return max(cells, default=float(np.finfo("float32").min))


def adaptive(a, x, combine):
    size = two(a["size"])

    def touched(axis, part):
        old, new = x.shape[2 + axis], size[axis]
        return [k for k in range(old) if k * new < (part + 1) * old and (k + 1) * new > part * old]

    def element(n, c, r, s):
        return combine([x[n, c, i, j] for i in touched(0, r) for j in touched(1, s)])

    return each((*x.shape[:2], *size), element)


def keys(distance):
    if distance <= 1:
        return 1.25 * distance**3 - 2.25 * distance**2 + 1
    return -0.75 * (distance - 1) * (distance - 2) ** 2 if distance < 2 else 0


def resized(a, line, new):
    """One row or column at a new length."""
    old, mode, coordinates = len(line), a.get("mode", "linear"), a.get("coordinates", "half_pixel")
    step = np.float32((old - 1) / (new - 1) if coordinates == "align_corners" else old / new)
    half = np.float32(0.5 if coordinates == "half_pixel" else 0)

    def share(index, k):
        if mode == "area":
            start, end = (float(np.float32(edge) * step) for edge in (index, index + 1))
            return max(min(end, k + 1) - max(start, k), 0) / float(step)
        at = float((np.float32(index) + half) * step - half)
        if mode == "nearest":
            return k == math.floor(at if coordinates == "asymmetric" else at + 0.5)
        return max(1 - abs(at - k), 0) if mode == "linear" else keys(abs(at - k))

    return [
        math.fsum(share(index, k) * line[min(max(k, 0), old - 1)] for k in range(-2, 2 * old))
        for index in range(new)
    ]


def resize(a, w, x):
    size = a.get("size") or [int(x.shape[2 + k] * two(a["scale"])[k]) for k in (0, 1)]
    x = np.apply_along_axis(lambda line: resized(a, line, size[0]), 2, x)
    return np.apply_along_axis(lambda line: resized(a, line, size[1]), 3, x)


def standardise(a, w, x, peers, axis):
    """Each element among ``peers(*at)``, with the gamma and beta of its place along ``axis``."""

    def element(*at):
        values = peers(*at).ravel()
        centre = mean(values)
        deviation = math.sqrt(mean((values - centre) ** 2) + a.get("epsilon", 1e-5))
        return (x[at] - centre) / deviation * w["gamma"][at[axis]] + w["beta"][at[axis]]

    return each(x.shape, element)


def group_norm(a, w, x):
    depth = x.shape[1] // a["groups"]
    return standardise(a, w, x, lambda n, c, *_: x[n, c - c % depth :][:depth], 1)


def l2_normalize(a, w, x):
    least = math.sqrt(a.get("epsilon", 1e-12))
    return np.apply_along_axis(lambda v: v / max(math.hypot(*v), least), a.get("axis", -1), x)


def lrn(a, w, x):
    size = a.get("size", 5)

    def element(n, c, r, s):
        near = (c - size // 2 + k for k in range(size))
        squares = [x[n, k, r, s] ** 2 if 0 <= k < x.shape[1] else 0 for k in near]
        base = a.get("offset", 1) + a.get("alpha", 1e-4) * mean(squares)
        return x[n, c, r, s] / base ** a.get("beta", 0.75)

    return each(x.shape, element)


def batch_norm(a, w, x):
    def element(n, c, *rest):
        deviation = math.sqrt(w["variance"][c] + a["epsilon"])
        gamma = 1 if a.get("fix_gamma") else w["gamma"][c]
        return gamma * (x[n, c][tuple(rest)] - w["mean"][c]) / deviation + w["beta"][c]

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
        if a.get("mode") == "symmetric":
            return x[
                n, c, min(max(r, -1 - r), 2 * high - 1 - r), min(max(s, -1 - s), 2 * wide - 1 - s)
            ]
        if a.get("mode") == "edge":
            return x[n, c, min(max(r, 0), high - 1), min(max(s, 0), wide - 1)]
        return x[n, c, r, s] if 0 <= r < high and 0 <= s < wide else a["value"]

    return each((*lead, high + top + bottom, wide + left + right), element)


LOOPS = {
    "adaptive_avg_pool": lambda a, w, x: adaptive(a, x, mean),
    "adaptive_max_pool": lambda a, w, x: adaptive(a, x, largest),
    "avg_pool": lambda a, w, x: pool(a, x, mean),
    "batch_norm": batch_norm,
    "bias_add": lambda a, w, x: each(x.shape, lambda *at: x[at] + w["bias"][at[1]]),
    "conv2d": lambda a, w, x: convolve(a, w, x, a["filters"], a.get("groups", 1)),
    "conv2d_transpose": conv2d_transpose,
    "depthwise_conv2d": lambda a, w, x: convolve(
        a, w, x, x.shape[1] * a.get("multiplier", 1), x.shape[1]
    ),
    "global_avg_pool": lambda a, w, x: pool({"kernel": list(x.shape[2:])}, x, mean),
    "global_max_pool": lambda a, w, x: pool({"kernel": list(x.shape[2:])}, x, largest),
    "group_norm": group_norm,
    "instance_norm": lambda a, w, x: standardise(a, w, x, lambda n, c, *_: x[n, c], 1),
    "l2_normalize": l2_normalize,
    "layer_norm": lambda a, w, x: standardise(a, w, x, lambda *at: x[at[:-1]], -1),
    "lrn": lrn,
    "max_pool": lambda a, w, x: pool(a, x, largest),
    "pad": pad,
    "resize": resize,
    "upsample": upsample,
}
