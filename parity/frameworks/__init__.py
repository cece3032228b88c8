"""The frameworks. Each module named after one runs inside that framework's worker."""

from parity.registry import FrameworkSpec, ModelFormat

ONNX = FrameworkSpec(
    name="onnx",
    title="ONNX",
    worker=None,  # the harness evaluates the file itself
    formats={"onnx": ModelFormat("an ONNX model", (".onnx",))},
)
