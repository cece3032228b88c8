"""TensorRT as the frameworks embed it: they cut the graph into engines and run the rest."""

from parity.registry import TargetSpec

TFTRT = TargetSpec(
    name="tftrt",
    title="TF-TRT",
    aliases=("tf-trt",),
    factory="parity.targets.inside.target:Inside",
    precisions=("fp32", "fp16", "int8"),
    framework="tensorflow",
    # Its engines keep only their layers' names, but TensorRT's verbose log has the types.
    variables={"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "trt_logger=2"},
    tensorrt=True,
)
PADDLE_TRT = TargetSpec(
    name="paddle-trt",
    title="Paddle-TRT",
    factory="parity.targets.inside.target:Inside",
    precisions=("fp32", "fp16", "int8"),
    framework="paddle",
    tensorrt=True,
)
MXNET_TRT = TargetSpec(
    name="mxnet-trt",
    title="MXNet-TRT",
    preset="mxnet",  # no wheel has the backend, so the stock one says that
    factory="parity.targets.inside.target:Inside",
    precisions=("fp32", "fp16"),
    framework="mxnet",
    tensorrt=True,
)
TORCH_TENSORRT = TargetSpec(
    name="torch-tensorrt",
    title="Torch-TensorRT",
    aliases=("torch-trt",),
    factory="parity.targets.inside.compiled:TorchTensorRT",
    precisions=("fp32", "tf32", "fp16"),
    framework="pytorch",
    tensorrt=True,
    own_module="torch_tensorrt",
)
