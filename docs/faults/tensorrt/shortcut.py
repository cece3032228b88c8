"""On a GPU that other processes use too, a float32 residual block is sometimes wrong.

    pip install tensorrt-rtx==1.6.1.120 cuda-bindings numpy
    python shortcut.py [PROCESSES]

Each process runs the first block of ResNet-50, with seeded weights, on two inputs in turn. It
prints how many results are not the usual one for their input, and exits with 1 if any is.
"""

import multiprocessing
import sys
import time

import numpy as np
import tensorrt_rtx as trt
from cuda.bindings import driver

LOGGER = trt.Logger(trt.Logger.ERROR)
INPUT, OUTPUT, SECONDS = (1, 64, 56, 56), (1, 256, 56, 56), 10


def checked(reply):
    assert reply[0] == driver.CUresult.CUDA_SUCCESS, reply[0]
    return reply[-1]


def build():
    builder, random, weights = trt.Builder(LOGGER), np.random.default_rng(0), []
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))

    def conv(x, filters, size):
        weights.append(random.standard_normal((filters, 64, size, size), "f4") / (8 * size))
        weights.append(random.standard_normal(filters, "f4"))
        layer = network.add_convolution_nd(x, filters, (size, size), *weights[-2:])
        layer.padding_nd = (size // 2, size // 2)
        return layer.get_output(0)

    def relu(x):
        return network.add_activation(x, trt.ActivationType.RELU).get_output(0)

    x = network.add_input("x", trt.float32, INPUT)
    branch, shortcut = conv(relu(conv(relu(conv(x, 64, 1)), 64, 3)), 256, 1), conv(x, 256, 1)
    y = relu(network.add_elementwise(branch, shortcut, trt.ElementWiseOperation.SUM).get_output(0))
    y.name = "y"
    network.mark_output(y)
    return builder.build_serialized_network(network, builder.create_builder_config())


def errors(_):
    """The largest difference of each result from the median of the first five for its input."""
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    engine = trt.Runtime(LOGGER).deserialize_cuda_engine(build())
    context, stream = engine.create_execution_context(), int(checked(driver.cuStreamCreate(0)))
    inputs, y = np.random.default_rng(1).standard_normal((2, *INPUT), "f4"), np.empty(OUTPUT, "f4")
    source, result = (int(checked(driver.cuMemAlloc(a.nbytes))) for a in (inputs[0], y))
    context.set_tensor_address("x", source)
    context.set_tensor_address("y", result)

    def run(x):
        checked(driver.cuMemcpyHtoD(source, x.ctypes.data, x.nbytes))
        checked(driver.cuCtxSynchronize())
        assert context.execute_async_v3(stream)
        checked(driver.cuCtxSynchronize())
        checked(driver.cuMemcpyDtoH(y.ctypes.data, result, y.nbytes))
        return y.copy()

    usual = np.median([[run(x) for x in inputs] for _ in range(5)], axis=0)
    found, end = [], time.time() + SECONDS
    while time.time() < end:
        found += [np.abs(run(x) - want).max() for x, want in zip(inputs, usual, strict=True)]
    return found


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        found = np.concatenate(pool.map(errors, range(count), 1))
    wrong = f"wrong: {np.count_nonzero(found)} of {len(found)} results, by up to {found.max():.3g}"
    print(wrong if found.any() else f"right, in all {len(found)} results")
    sys.exit(bool(found.any()))
