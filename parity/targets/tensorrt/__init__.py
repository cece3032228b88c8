"""The ``tensorrt`` target: TensorRT 8.5 to 11, and TensorRT-RTX."""

from parity.registry import TargetSpec

TENSORRT = TargetSpec(
    name="tensorrt",
    title="TensorRT",
    aliases=("trt",),
    default=True,
    packages=("tensorrt", "tensorrt-rtx"),
    factory="parity.targets.tensorrt.target:TensorRT",
    tensorrt=True,
)
