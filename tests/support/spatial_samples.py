"""Uses of the spatial and normalising ops."""

IMAGE = (2, 4, 7, 6)

# Attributes, then the input's shape in NCHW.
SAMPLES = {
    "conv2d": [
        ({"filters": 3, "kernel": [3, 2], "bias": True}, IMAGE),
        ({"filters": 3, "kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 6, "kernel": 2, "groups": 2, "stride": [2, 1], "padding": [1, 2]}, IMAGE),
        ({"filters": 3, "kernel": 3, "dilation": [2, 1], "padding": [0, 2, 1, 0]}, IMAGE),
        ({"filters": 3, "kernel": 2, "dilation": 3, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 3, "dilation": 2, "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 1, "stride": 3, "padding": "same"}, IMAGE),
        (
            {
                "filters": 6,
                "kernel": 3,
                "groups": 2,
                "padding": [0, 2, 1, 0],
                "data_format": "NHWC",
                "bias": True,
            },
            IMAGE,
        ),
    ],
    "depthwise_conv2d": [
        ({"kernel": 3, "multiplier": 2, "stride": 2, "padding": "same", "bias": True}, IMAGE),
        ({"kernel": [2, 3], "dilation": 2, "padding": [1, 0, 0, 2]}, IMAGE),
        ({"kernel": 2, "dilation": 3, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": [1, 2]}, IMAGE),
        ({"kernel": 3, "padding": "same", "data_format": "NHWC"}, IMAGE),
    ],
    "conv2d_transpose": [
        ({"filters": 3, "kernel": [3, 2], "stride": 2, "bias": True}, IMAGE),
        ({"filters": 3, "kernel": [3, 4], "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 3, "stride": [1, 2], "padding": [0, 2, 1, 0]}, IMAGE),
        ({"filters": 6, "kernel": 3, "groups": 2, "stride": 2, "bias": True}, IMAGE),
        ({"filters": 2, "kernel": 3, "dilation": 2, "padding": "same"}, IMAGE),
        ({"filters": 2, "kernel": 3, "dilation": [2, 1], "stride": 2, "padding": 1}, IMAGE),
        (
            {
                "filters": 2,
                "kernel": 3,
                "stride": [2, 3],
                "padding": [1, 0, 1, 2],
                "output_padding": [1, 2],
            },
            IMAGE,
        ),
        ({"filters": 2, "kernel": 3, "stride": 2, "padding": 1, "output_size": [14, 11]}, IMAGE),
        ({"filters": 2, "kernel": 3, "stride": 2, "output_size": [15, 13]}, IMAGE),
        (
            {"filters": 2, "kernel": 3, "stride": 2, "padding": "same", "output_size": [13, 12]},
            IMAGE,
        ),
        ({"filters": 2, "kernel": [1, 2], "stride": 3, "padding": "same", "bias": True}, IMAGE),
        ({"filters": 2, "kernel": 2, "stride": 3}, IMAGE),
    ],
    "max_pool": [
        ({"kernel": 2}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": [3, 2], "stride": 1, "padding": [2, 0, 0, 1]}, IMAGE),
        ({"kernel": 3, "stride": 2, "ceil_mode": True}, IMAGE),
        ({"kernel": 2, "padding": 1, "ceil_mode": True}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": [0, 1, 0, 2], "ceil_mode": True}, IMAGE),
    ],
    "avg_pool": [
        ({"kernel": [2, 3]}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": 1}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same", "count_padding": True}, IMAGE),
        ({"kernel": 3, "stride": 1, "padding": [2, 0, 0, 1], "count_padding": True}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": 1, "count_padding": None}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same", "count_padding": None}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True, "count_padding": True}, IMAGE),
        ({"kernel": 2, "padding": 1, "ceil_mode": True}, IMAGE),
        ({"kernel": 1, "stride": 4, "ceil_mode": True}, IMAGE),
    ],
    "global_avg_pool": [({}, IMAGE)],
    "bias_add": [({}, IMAGE), ({}, (3, 5))],
    "batch_norm": [
        ({"epsilon": 1e-6}, IMAGE),
        ({"epsilon": 0.01}, (3, 5)),
        ({"epsilon": 1e-3, "fix_gamma": True}, IMAGE),
    ],
    "pad": [
        ({"pads": [1, 2, 0, 3], "value": -1.5}, IMAGE),
        ({"pads": [2, 0, 1, 3], "mode": "reflect"}, IMAGE),
        ({"pads": [8, 0, 1, 3], "mode": "edge"}, IMAGE),
        ({"pads": [7, 0, 1, 3], "mode": "symmetric"}, IMAGE),
    ],
    "upsample": [({}, IMAGE), ({"factor": 3}, IMAGE)],
    "global_max_pool": [({}, IMAGE)],
    "adaptive_avg_pool": [({"size": [4, 3]}, IMAGE), ({"size": 8}, IMAGE)],
    "adaptive_max_pool": [({"size": [3, 4]}, IMAGE)],
    "resize": [
        *(
            ({"mode": mode, "coordinates": coordinates, "size": [3, 11]}, IMAGE)
            for mode in ("nearest", "linear", "cubic", "area")
            for coordinates in ("half_pixel", "align_corners", "asymmetric")
        ),
        ({"mode": "nearest", "scale": 2}, IMAGE),
        ({"mode": "nearest", "coordinates": "asymmetric", "scale": [0.5, 1.5]}, IMAGE),
        ({"scale": [1.5, 0.5]}, IMAGE),
        ({"size": [1, 4]}, IMAGE),
        ({"mode": "area", "scale": 0.5}, IMAGE),
    ],
    "layer_norm": [({}, IMAGE), ({"epsilon": 1e-3}, (2, 3, 5)), ({"epsilon": 0.5}, (3, 5))],
    "instance_norm": [({}, IMAGE), ({"epsilon": 1e-3}, IMAGE)],
    "group_norm": [({"groups": 2, "epsilon": 0.5}, IMAGE), ({"groups": 1}, IMAGE)],
    "l2_normalize": [
        ({}, (3, 5)),
        ({"axis": 1, "epsilon": 2.5}, IMAGE),
        ({}, (2, 3, 5)),
        ({"axis": 0}, (3, 5)),
    ],
    "lrn": [
        ({}, IMAGE),
        ({"size": 3, "alpha": 0.5, "beta": 0.6, "offset": 2}, IMAGE),
        ({"size": 2, "alpha": 0.5}, IMAGE),
    ],
}

# For each op, the numbers of its samples. A framework that refuses any other fails its test.
_REFUSED = {
    "tensorflow": {
        "adaptive_avg_pool": {0, 1},
        "adaptive_max_pool": {0},
        "avg_pool": {2, 3, 5, 7, 8, 9},
        "conv2d_transpose": {3, 5},
        "depthwise_conv2d": {3},
        "lrn": {2},
        "max_pool": {3, 4, 5},
        "pad": {2},
    },
    "mxnet": {
        "adaptive_max_pool": {0},
        "avg_pool": {1},
        "l2_normalize": {3},
        "lrn": {2},
        "pad": {3},
        "resize": {0, 1, 2, 5, 6, 7, 8, 9, 10, 11, 13, 16},
    },
    "pytorch": {
        "avg_pool": {1, 3, 4, 6},
        "conv2d_transpose": {1, 2, 6, 9},
        "max_pool": {1, 2, 5},
        "pad": {3},
        "resize": {1, 5, 8, 10},
    },
    "paddle": {
        "conv2d_transpose": {9},
        "layer_norm": {2},
        "pad": {3},
        "resize": {0, 1, 8, 10, 16},
    },
}
UNSUPPORTED = {
    framework: {f"{op}-{number}" for op, numbers in ops.items() for number in numbers}
    for framework, ops in _REFUSED.items()
}
