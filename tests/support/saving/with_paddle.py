"""Writes Paddle models as its users do. Run by the paddle environment's Python.

With FLAGS_enable_pir_api=0 Paddle writes the older .pdmodel format.
"""

import os
import sys

import paddle
from paddle import nn

os.chdir(sys.argv[1])
paddle.seed(1)
old = os.environ.get("FLAGS_enable_pir_api") == "0"  # noqa: SIM112


def save(name, layer, shape):
    layer.eval()
    spec = paddle.static.InputSpec(shape, "float32", "x")
    paddle.jit.save(paddle.jit.to_static(layer, [spec], full_graph=True), name + "_old" * old)


layers = (nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten())
save("clean", nn.Sequential(*layers, nn.Linear(8, 5)), [None, 3, None, None])
save("narrow", nn.Linear(4, 2), [None, 4])
save("wide", nn.Linear(4, 6), [None, 4])
if not old:
    save("lstm", nn.LSTM(4, 3), [None, 5, 4])
    save("approximate_gelu", nn.GELU(approximate=True), [4, 64])
    save("max_ceil", nn.MaxPool2D(2, 2, 1, ceil_mode=True), [1, 2, 5, 5])
    save("avg_ceil", nn.AvgPool2D(2, 2, 1, ceil_mode=True), [1, 2, 5, 5])
    save("adaptive_5_3", nn.AdaptiveAvgPool2D(3), [1, 2, 5, 5])
    save("adaptive_7_4", nn.AdaptiveAvgPool2D(4), [1, 2, 7, 7])
    save("transposed_same", nn.Conv2DTranspose(2, 2, 3, 2, "SAME"), [1, 2, 7, 7])
    save("upsample", nn.Upsample(scale_factor=1.5), [1, 2, 4, 4])
    save("nhwc", nn.Conv2D(2, 2, 3, data_format="NHWC"), [1, 5, 5, 2])
    save("dilated_same", nn.Conv2D(2, 2, 3, padding="SAME", dilation=2), [1, 2, 7, 7])
