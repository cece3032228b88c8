"""LiteRT, which runs what TensorFlow's converter writes."""

from parity.registry import TargetSpec

LITERT = TargetSpec(
    name="litert",
    title="LiteRT",
    aliases=("tflite",),
    packages=("ai-edge-litert",),
    factory="parity.targets.litert.target:LiteRT",
    precisions=("fp32", "int8"),
    framework="tensorflow",
)
