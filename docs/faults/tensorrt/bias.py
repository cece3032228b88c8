"""An INT8 MatMul that is fused with its bias is clipped to the range from before the bias.

    pip install tensorrt==8.5.3.1 cuda-bindings numpy
    python bias.py

It needs a GPU, and exits with 1 if the fault shows. TensorRT 8.6.0 gets this network right, but
still has the fault where the builder keeps the result in INT8 for a later layer.
"""

import sys

import numpy as np
import tensorrt as trt
from cuda.bindings import driver

logger = trt.Logger(trt.Logger.ERROR)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
ones = np.ones((32, 128), np.float32)
weights, bias = np.full((128, 48), 1 / 128, np.float32), np.full((1, 48), 2, np.float32)


def ranged(tensor, largest):
    tensor.dynamic_range = (-largest, largest)
    return tensor


x = ranged(network.add_input("x", trt.float32, ones.shape), 1)
w = ranged(network.add_constant(weights.shape, weights).get_output(0), 1 / 128)
b = ranged(network.add_constant(bias.shape, bias).get_output(0), 2)
product = network.add_matrix_multiply(x, trt.MatrixOperation.NONE, w, trt.MatrixOperation.NONE)
product.precision = trt.int8
total = network.add_elementwise(ranged(product.get_output(0), 1), b, trt.ElementWiseOperation.SUM)
copy = network.add_identity(ranged(total.get_output(0), 3))
network.mark_output(ranged(copy.get_output(0), 3))

config = builder.create_builder_config()
config.set_tactic_sources(0)
config.set_flag(trt.BuilderFlag.INT8)
config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(builder.build_serialized_network(network, config))
context = engine.create_execution_context()

got = np.zeros((32, 48), np.float32)
source, result = (int(driver.cuMemAlloc(ones.nbytes)[1]) for _ in range(2))
driver.cuMemcpyHtoD(source, ones.ctypes.data, ones.nbytes)
context.execute_v2([source, result])
driver.cuMemcpyDtoH(got.ctypes.data, result, got.nbytes)

print(f"A product of 1 and a bias of 2 should give 3, and the engine gives {got.max():g}.")
sys.exit(0 if np.allclose(got, 3, atol=0.05) else 1)
