"""MXNet's symbols, exported by mx.onnx."""

from parity.registry import FrameworkSpec, ModelFormat

MXNET = FrameworkSpec(
    name="mxnet",
    title="MXNet",
    default=True,
    packages=("mxnet",),
    worker="parity.frameworks.mxnet.worker",
    formats={"mxnet": ModelFormat("an MXNet symbol")},
    has_same_padding=False,
    adapts_to_sizes=False,
    chooses_opset=False,
    kernel_libraries=("libmxnet.so",),
    script="parity.reproducing.scripts.mxnet:write",
)
