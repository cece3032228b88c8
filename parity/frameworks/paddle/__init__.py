"""PaddlePaddle, exported by paddle2onnx."""

from parity.registry import FrameworkSpec, ModelFormat

PADDLE = FrameworkSpec(
    name="paddle",
    title="PaddlePaddle",
    aliases=("paddlepaddle",),
    default=True,
    packages=("paddlepaddle", "paddle2onnx"),
    worker="parity.frameworks.paddle.worker",
    exporter="Paddle2ONNX",
    formats={"paddle": ModelFormat("a Paddle program", (".pdmodel",))},
    restarts_after_failed_export=True,
    kernel_libraries=("libs/libphi_gpu.so", "libs/libphi.so", "base/libpaddle.so"),
    script="parity.reproducing.scripts.paddle:write",
)
