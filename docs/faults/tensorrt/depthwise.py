"""An INT8 depthwise convolution ignores the Q/DQ layers of its weights.

    pip install tensorrt==8.5.3.1 cuda-bindings numpy
    python depthwise.py

It needs a GPU, and exits with 1 if the fault shows.
"""

import sys

import numpy as np
import tensorrt as trt
from cuda.bindings import driver

logger = trt.Logger(trt.Logger.ERROR)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
ones = np.ones((1, 16, 8, 8), np.float32)
weights = np.full((16, 1, 3, 3), 1.4, np.float32)  # which a scale of 1 rounds to 1
scales = np.ones(16, np.float32)


def rounded(tensor, shape):
    scale = network.add_constant(shape, scales[: int(np.prod(shape))]).get_output(0)
    for add in (network.add_quantize, network.add_dequantize):
        layer = add(tensor, scale)
        layer.axis = 0
        tensor = layer.get_output(0)
    return tensor


x = rounded(network.add_input("x", trt.float32, ones.shape), ())
w = rounded(network.add_constant(weights.shape, weights).get_output(0), (16,))
convolution = network.add_convolution_nd(x, 16, (3, 3), trt.Weights())
convolution.set_input(1, w)
convolution.num_groups = 16
network.mark_output(convolution.get_output(0))

config = builder.create_builder_config()
config.set_tactic_sources(0)
config.set_flag(trt.BuilderFlag.INT8)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(builder.build_serialized_network(network, config))
context = engine.create_execution_context()

got = np.zeros((1, 16, 6, 6), np.float32)
source, result = (int(driver.cuMemAlloc(ones.nbytes)[1]) for _ in range(2))
driver.cuMemcpyHtoD(source, ones.ctypes.data, ones.nbytes)
context.execute_v2([source, result])
driver.cuMemcpyDtoH(got.ctypes.data, result, got.nbytes)

print(f"Each sum of nine weights should be 9, and the engine gives {got.max():g}.")
sys.exit(0 if np.allclose(got, 9) else 1)
