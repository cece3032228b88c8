"""On a GPU that other processes use too, a float32 residual block is sometimes wrong.

    pip install tensorrt-rtx==1.6.1.120 cuda-bindings numpy
    python shortcut.py [PROCESSES]

Each process runs the first block of ResNet-50, with seeded weights, on two inputs in turn. It
prints how many results are far from NumPy's, and exits with 1 if any is.
"""

import multiprocessing
import sys
import time

import numpy as np
import tensorrt_rtx as trt
from cuda.bindings import driver

LOGGER = trt.Logger(trt.Logger.ERROR)
INPUT, OUTPUT, SECONDS = (1, 64, 56, 56), (1, 256, 56, 56), 3
FAR = 0.05  # TF32 explains less than 0.01

random = np.random.default_rng(0)
INPUTS = random.standard_normal((2, *INPUT), "f4")
LAYERS = [
    (random.standard_normal((n, 64, k, k), "f4") / (8 * k), random.standard_normal(n, "f4"))
    for n, k in ((64, 1), (64, 3), (256, 1), (256, 1))
]


def checked(reply):
    assert reply[0] == driver.CUresult.CUDA_SUCCESS, reply[0]
    return reply[-1]


def block(x, conv, relu, add):
    first, second, third, shortcut = LAYERS
    return relu(add(conv(relu(conv(relu(conv(x, *first)), *second)), *third), conv(x, *shortcut)))


def expected(x):
    def conv(x, weight, bias):
        padded = np.pad(x, [(0, 0)] * 2 + [(weight.shape[2] // 2,) * 2] * 2)
        windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))
        return np.einsum("nchwij,ocij->nohw", windows, weight, optimize=True) + bias[:, None, None]

    return block(x, conv, lambda x: np.maximum(x, 0), np.add)


def build():
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))

    def conv(x, weight, bias):
        layer = network.add_convolution_nd(x, len(weight), weight.shape[2:], weight, bias)
        layer.padding_nd = (weight.shape[2] // 2,) * 2
        return layer.get_output(0)

    y = block(
        network.add_input("x", trt.float32, INPUT),
        conv,
        lambda x: network.add_activation(x, trt.ActivationType.RELU).get_output(0),
        lambda a, b: network.add_elementwise(a, b, trt.ElementWiseOperation.SUM).get_output(0),
    )
    y.name = "y"
    network.mark_output(y)
    return builder.build_serialized_network(network, builder.create_builder_config())


def errors(_):
    """The largest error of each result."""
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    engine = trt.Runtime(LOGGER).deserialize_cuda_engine(build())
    context, stream = engine.create_execution_context(), int(checked(driver.cuStreamCreate(0)))
    y, wanted = np.empty(OUTPUT, "f4"), [*map(expected, INPUTS)]
    source, result = (int(checked(driver.cuMemAlloc(a.nbytes))) for a in (INPUTS[0], y))
    context.set_tensor_address("x", source)
    context.set_tensor_address("y", result)

    def run(x):
        checked(driver.cuMemcpyHtoD(source, x.ctypes.data, x.nbytes))
        checked(driver.cuCtxSynchronize())
        assert context.execute_async_v3(stream)
        checked(driver.cuCtxSynchronize())
        checked(driver.cuMemcpyDtoH(y.ctypes.data, result, y.nbytes))
        return y

    found, end = [], time.time() + SECONDS
    while time.time() < end:
        found += [np.abs(run(x) - want).max() for x, want in zip(INPUTS, wanted, strict=True)]
    return found


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        found = np.concatenate(pool.map(errors, range(count), 1))
    wrong = np.count_nonzero(~(found < FAR))
    print(f"{wrong} of {len(found)} results are wrong", end="; ")
    print(f"the errors are from {found.min():.2g} to {found.max():.2g}")
    sys.exit(bool(wrong))
