"""Writes the small models of ``data/modelopt`` with NVIDIA's Model Optimizer.

    pip install "nvidia-modelopt[onnx]==0.49.0"
    python with_modelopt.py FOLDER

They are kept in the repository, since that package takes gigabytes.
"""

import copy
import sys
import tempfile
from pathlib import Path

import modelopt.torch.quantization as mtq
import numpy as np
import onnx
import torch
from modelopt.onnx.autocast import convert_to_mixed_precision
from modelopt.onnx.quantization import quantize
from modelopt.torch._deploy.utils import OnnxBytes, get_onnx_bytes_and_metadata
from torch import nn


def dense():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(128, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 32)).eval()


def from_onnx(folder, scratch, x):
    plain = str(scratch / "plain.onnx")
    torch.onnx.export(dense(), x[:2], plain, input_names=["x"], output_names=["y"], dynamo=False)
    onnx.save(convert_to_mixed_precision(plain, keep_io_types=True), folder / "autocast.onnx")
    for mode, method in (("int8", "max"), ("fp8", "max"), ("int4", "rtn_dq")):
        quantize(
            plain,
            quantize_mode=mode,
            calibration_data=x.numpy(),
            calibration_method=method,
            calibration_eps=["cpu"],
            high_precision_dtype="fp16",
            output_path=str(folder / f"{mode}.onnx"),
        )


def from_torch(folder, x):
    # This kernel needs CUDA. Only the traced values pass through it, and they are not written.
    mtq.tensor_quant.dynamic_block_quantize_op = lambda inputs, *_: inputs
    for name, config in (("nvfp4", mtq.NVFP4_DEFAULT_CFG), ("mxfp8", mtq.MXFP8_DEFAULT_CFG)):
        model = mtq.quantize(dense().half(), copy.deepcopy(config), lambda own: own(x.half()))
        written, _ = get_onnx_bytes_and_metadata(model, (x[:2].half(),))
        content = OnnxBytes.from_bytes(written).get_onnx_model_file_bytes()
        (folder / f"{name}.onnx").write_bytes(content)


if __name__ == "__main__":
    data = torch.from_numpy(np.random.RandomState(0).standard_normal((16, 8, 128)).astype("f4"))
    with tempfile.TemporaryDirectory() as temporary:
        from_onnx(Path(sys.argv[1]), Path(temporary), data)
    from_torch(Path(sys.argv[1]), data)
