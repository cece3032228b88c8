"""PyTorch, exported by ``torch.onnx.export``."""

from parity.registry import FrameworkSpec, ModelFormat

PYTORCH = FrameworkSpec(
    name="pytorch",
    title="PyTorch",
    aliases=("torch",),
    packages=("torch", "onnxscript", "onnx-ir"),
    worker="parity.frameworks.pytorch.worker",
    formats={
        "pt2": ModelFormat("an exported PyTorch program", (".pt2",)),
        "function": ModelFormat("a function that makes a PyTorch module", code=True),
        "module": ModelFormat("a PyTorch module", (".live-module",), code=True),
    },
    own_module="torch",
    exporters=("dynamo", "torchscript"),
    has_same_padding=False,
    kernel_libraries=("lib/libtorch_cuda.so",),
    script="parity.reproducing.scripts.pytorch:write",
)
