"""An FP16 Resize by a scale of 1, with an open size, mixes up its values in the format HWC8.

    pip install tensorrt==8.5.3.1 cuda-bindings numpy
    python resize.py

The builder picks that format by timing, so this script asks for it. It needs a GPU, and exits
with 1 if the fault shows.
"""

import sys

import numpy as np
import tensorrt as trt
from cuda.bindings import driver

logger = trt.Logger(trt.Logger.ERROR)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
x = network.add_input("x", trt.float16, (2, 3, -1, 5))
resize = network.add_resize(x)
resize.scales = [1, 1, 1, 1]
y = resize.get_output(0)
network.mark_output(y)
y.dtype = trt.float16
x.allowed_formats = y.allowed_formats = 1 << int(trt.TensorFormat.HWC8)

config = builder.create_builder_config()
config.set_tactic_sources(0)
config.set_flag(trt.BuilderFlag.FP16)
config.set_flag(trt.BuilderFlag.DIRECT_IO)
profile = builder.create_optimization_profile()
profile.set_shape("x", (2, 3, 4, 5), (2, 3, 4, 5), (2, 3, 7, 5))
config.add_optimization_profile(profile)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(builder.build_serialized_network(network, config))
context = engine.create_execution_context()
context.set_input_shape("x", (2, 3, 4, 5))

given = np.zeros((2, 4, 5, 8), np.float16)  # the channels come last, padded to 8
given[..., :3] = np.arange(120).reshape(2, 4, 5, 3)
got = np.zeros_like(given)
source, result = (int(driver.cuMemAlloc(given.nbytes)[1]) for _ in range(2))
driver.cuMemcpyHtoD(source, given.ctypes.data, given.nbytes)
context.execute_v2([source, result])
driver.cuMemcpyDtoH(got.ctypes.data, result, got.nbytes)

wrong = int((got != given)[..., :3].sum())
print(f"{wrong} of 120 values differ from the input.")
sys.exit(1 if wrong else 0)
