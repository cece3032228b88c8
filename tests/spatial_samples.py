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
    ],
    "depthwise_conv2d": [
        ({"kernel": 3, "multiplier": 2, "stride": 2, "padding": "same", "bias": True}, IMAGE),
        ({"kernel": [2, 3], "dilation": 2, "padding": [1, 0, 0, 2]}, IMAGE),
        ({"kernel": 2, "dilation": 3, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": [1, 2]}, IMAGE),
    ],
    "conv2d_transpose": [
        ({"filters": 3, "kernel": [3, 2], "stride": 2, "bias": True}, IMAGE),
        ({"filters": 3, "kernel": [3, 4], "stride": 2, "padding": "same"}, IMAGE),
        ({"filters": 3, "kernel": 3, "stride": [1, 2], "padding": [0, 2, 1, 0]}, IMAGE),
    ],
    "max_pool": [
        ({"kernel": 2}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": [3, 2], "stride": 1, "padding": [2, 0, 0, 1]}, IMAGE),
    ],
    "avg_pool": [
        ({"kernel": [2, 3]}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same"}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": 1}, IMAGE),
        ({"kernel": 3, "stride": 2, "padding": "same", "count_padding": True}, IMAGE),
        ({"kernel": 3, "stride": 1, "padding": [2, 0, 0, 1], "count_padding": True}, IMAGE),
    ],
    "global_avg_pool": [({}, IMAGE)],
    "bias_add": [({}, IMAGE), ({}, (3, 5))],
    "batch_norm": [({"epsilon": 1e-6}, IMAGE), ({"epsilon": 0.01}, (3, 5))],
    "pad": [
        ({"pads": [1, 2, 0, 3], "value": -1.5}, IMAGE),
        ({"pads": [2, 0, 1, 3], "mode": "reflect"}, IMAGE),
    ],
    "upsample": [({}, IMAGE), ({"factor": 3}, IMAGE)],
}

# The op and the number of its sample. A framework that refuses any other fails its test.
UNSUPPORTED = {
    "tensorflow": {"depthwise_conv2d-3", "avg_pool-2", "avg_pool-3"},
    "mxnet": {"avg_pool-1"},
    "paddle": {"conv2d-4", "conv2d-5", "depthwise_conv2d-2", "avg_pool-3"},
}
