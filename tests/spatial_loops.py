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


LOOPS = {
    "avg_pool": avg_pool,
    "batch_norm": batch_norm,
    "bias_add": lambda a, w, x: each(x.shape, lambda *at: x[at] + w["bias"][at[1]]),
    "conv2d": lambda a, w, x: convolve(a, w, x, a["filters"], a.get("groups", 1)),
    "conv2d_transpose": conv2d_transpose,
    "depthwise_conv2d": lambda a, w, x: convolve(
        a, w, x, x.shape[1] * a.get("multiplier", 1), x.shape[1]
    ),
    "global_avg_pool": lambda a, w, x: avg_pool({"kernel": list(x.shape[2:])}, w, x),
    "max_pool": lambda a, w, x: pool(a, x, max),
    "pad": pad,
    "upsample": upsample,
}
