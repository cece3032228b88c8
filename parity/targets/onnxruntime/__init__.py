"""The ``onnxruntime`` target."""

from parity.registry import TargetSpec

ONNXRUNTIME = TargetSpec(
    name="onnxruntime",
    title="ONNX Runtime",
    aliases=("ort",),
    default=True,
    packages=("onnxruntime",),
    harness_python=True,
    factory="parity.targets.onnxruntime.target:OnnxRuntime",
    precisions=("fp32",),
)
