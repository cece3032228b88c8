"""Wrong values when running conv2d, max_pool in FP32 with TensorRT-RTX

Exits with 0 if the fault does not show.
"""

import base64
import contextlib
import ctypes
import sys
import traceback
import zlib

import numpy as np
import tensorrt_rtx as trt


def unpack(text):
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17]
#   >
#   mxnet_converted_model (float[1,3,1,5] input_0) => (float[1,2,1,2] pooling0)
#      <int64[8] pad0_pads =  {0,0,2,1,0,0,0,1}, float pad0_const =  {0}, float[2,3,1,1]
#         node0_weight =  {-0.6106519,-0.6776455,0.13051994,-0.17318563,0.9794434,-0.3020423},
#         int64[8] pad1_pads =  {0,0,0,0,0,0,1,1}, float pad1_const =  {-3.4028235e+38}>
#   {
#      [pad0] pad0 = Pad <mode: string = "constant"> (input_0, pad0_pads, pad0_const)
#      convolution0 = Conv <group: int = 1, kernel_shape: ints = [1, 1], strides: ints = [2,
#         2]> (pad0, node0_weight)
#      [pad1] pad1 = Pad <mode: string = "constant"> (convolution0, pad1_pads, pad1_const)
#      pooling0 = MaxPool <ceil_mode: int = 1, kernel_shape: ints = [3, 3], strides: ints =
#         [2, 2]> (pad1)
#   }
MODEL = bytes(
    unpack(
        "eNp9kc1Kw0AQx7ObhGyHHGJspYoXc/AQKCQee9AQwYMiFBSEXkJsljaYJiFJa+nFh/DmqRfx6AtI+wS+h29RN1GbtBQX"
        "9mM+dubHfwhpfwlwAZIfxqPMMaAWu57hsCMFKJ69KEwzVcjfB8Wp8R3X03dBGEYe1UgRd8NshnhwoMgAOWQhw3mkfn+Q"
        "qTJLGUfBKPOj0NCEc2bpMoj9JBrFTTRDWG+A/ECTkAZOOnBjaiGLuSVdASnNEt+jqYUtzDxwBWvFClqzpDUrtGZBa/5D"
        "e1vQmiqJoyjww76hSdfupMMM1rnWo37g5J+2I/IWvxVRbQwnIc1ykDFNMuoVNQJ9nxBFahOOw4jjOGSXOut1BWkCc3J2"
        "RXH9hGDCE0QQizbfbw4XrWlrIb6Jp8935vzzY3p2+foyt9eULpvkC/00MStNlsunpV0Rqnu0Gry6B3WCVAUwQWzzv7fY"
        "Pd6YZpmHK3noXoOVjhu18N9tY2XnG1jJntE="
    )
)


INPUTS = {
    "input_0": np.array(
        [
            -0.9678237,
            1.7906101,
            1.6312127,
            -0.30970752,
            0.76767457,
            -1.1398783,
            -1.7326503,
            -0.3449344,
            0.8649775,
            -1.8355604,
            -1.0321767,
            -0.9443777,
            1.7980374,
            -0.9065784,
            1.8993213,
        ],
        "float32",
    ).reshape((1, 3, 1, 5)),
}
# The framework's own result, before the export.
EXPECTED = {
    "pooling0": np.array([[[[0.0, 0.0]], [[1.1746584, 1.1746584]]]], "float32"),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "pooling0": (1.17e-06, 8.31e-07),
}


PROFILE = {  # the smallest, optimal and largest shape
    "input_0": [(1, 3, 1, 5), (1, 3, 1, 5), (1, 3, 1, 5)],
}
LOGGER = trt.Logger(trt.Logger.WARNING)


def of_input(table, name):
    """The parser puts __ before the name of an input that is also an output."""
    return table[name if name in table else name.removeprefix("__")]


def build():
    builder = trt.Builder(LOGGER)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(MODEL):
        errors = "\n".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError(f"TensorRT's parser refuses the model: {errors}")
    config = builder.create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    config.clear_flag(trt.BuilderFlag.TF32)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 4096 << 20)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    if any(-1 in tuple(tensor.shape) for tensor in inputs):
        profile = builder.create_optimization_profile()
        for tensor in inputs:
            profile.set_shape(tensor.name, *of_input(PROFILE, tensor.name))
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT's builder fails")
    return bytes(memoryview(plan))


class Cuda:
    """The CUDA driver, with the first GPU's primary context current."""

    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        device, context, self.stream = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", ctypes.c_uint(0))
        self.call("cuDeviceGet", ctypes.pointer(device), ctypes.c_int(0))
        self.call("cuDevicePrimaryCtxRetain", ctypes.pointer(context), device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", ctypes.pointer(self.stream), ctypes.c_uint(0))

    def call(self, name, *arguments):
        function = getattr(self.library, name)
        function.argtypes, function.restype = [type(value) for value in arguments], ctypes.c_int
        if status := function(*arguments):
            text = ctypes.c_char_p()
            self.library.cuGetErrorName(ctypes.c_int(status), ctypes.pointer(text))
            raise RuntimeError(f"CUDA reports {text.value.decode() if text.value else status}")

    def upload(self, array):
        address, host = ctypes.c_uint64(), ctypes.c_void_p(array.ctypes.data)
        self.call("cuMemAlloc_v2", ctypes.pointer(address), ctypes.c_size_t(max(array.nbytes, 1)))
        if array.nbytes:
            self.call("cuMemcpyHtoD_v2", address, host, ctypes.c_size_t(array.nbytes))
        return address

    def download(self, address, array):
        host = ctypes.c_void_p(array.ctypes.data)
        if array.nbytes:
            self.call("cuMemcpyDtoH_v2", host, address, ctypes.c_size_t(array.nbytes))


def require(result, failure):
    if result is None or result is False:
        raise RuntimeError(failure)
    return result


def run(cuda, plan):
    runtime = trt.Runtime(LOGGER)
    engine = require(runtime.deserialize_cuda_engine(plan), "TensorRT cannot load the engine")
    context = require(engine.create_execution_context(), "TensorRT cannot create a context")
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    kinds = {name: engine.get_tensor_dtype(name).name.lower() for name in names}
    dtypes = {n: {"float": "float32", "half": "float16"}.get(k, k) for n, k in kinds.items()}
    outputs = [name for name in names if engine.get_tensor_mode(name).name != "INPUT"]
    addresses, results = {}, {}
    for name in names:
        if name not in outputs:  # releases before 10 take int64 as int32
            x = np.ascontiguousarray(of_input(INPUTS, name), dtypes[name])
            require(context.set_input_shape(name, x.shape), "the engine refuses shape")
            addresses[name] = cuda.upload(x)
    for name in outputs:
        results[name] = np.empty(tuple(context.get_tensor_shape(name)), dtypes[name])
        results[name].reshape(-1).view(np.uint8).fill(0xFF)  # what stays unwritten is NaN
        addresses[name] = cuda.upload(results[name])
    for name, address in addresses.items():
        require(context.set_tensor_address(name, address.value), "cannot bind")
    cuda.call("cuCtxSynchronize")
    require(context.execute_async_v3(cuda.stream.value), "the engine does not run")
    cuda.call("cuCtxSynchronize")
    for name, y in results.items():
        cuda.download(addresses[name], y)
        wide = name in EXPECTED and EXPECTED[name].dtype == np.int64
        if wide and y.dtype == np.int32 and trt.__version__.startswith(("8.", "9.")):
            results[name] = y.astype(np.int64)
    del context, engine  # before their runtime
    return results


def difference(got, want, largest, rms):
    if got is None:
        return "missing: there is no such output"
    if got.shape != want.shape:
        return f"shape: got {got.shape}, expected {want.shape}"
    if got.dtype != want.dtype:
        return f"dtype: got {got.dtype}, expected {want.dtype}"
    same = (got == want) | ((got != got) & (want != want))
    with np.errstate(invalid="ignore"):
        error = np.where(same, 0, np.abs(got.astype(np.float64) - want))
    beyond = np.where(error <= largest, 0, error)
    if same.all() or (not beyond.any() and np.sqrt(np.mean(error**2)) <= rms):
        return None
    worst = (beyond if beyond.any() else error).argmax()
    at = tuple(int(index) for index in np.unravel_index(worst, error.shape))
    return (
        f"values: got {got[at]!s} at {at}, expected {want[at]!s}\n"
        f"error {error[at]:.3g} (allowed {np.broadcast_to(largest, error.shape)[at]:.3g}), "
        f"root-mean-square error {np.sqrt(np.mean(error**2)):.3g} (allowed {rms:.3g})"
    )


def compare(got, expected):
    np.set_printoptions(threshold=64, edgeitems=2, linewidth=100)
    for name, (largest, rms) in ALLOWED.items():
        if found := difference(got.get(name), expected[name], largest, rms):
            print(f"MISMATCH in {name}, {found}")
            print(f"got:\n{got.get(name)}\nexpected:\n{expected[name]}")
            sys.exit(1)


@contextlib.contextmanager
def step(name):
    print(f"Step: {name}", flush=True)
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback.print_exc(limit=-3)
        print(f"FAILED: {type(error).__name__}: {error}")
        print("Expected: this step succeeds.")
        sys.exit(1)


def main():
    try:
        cuda = Cuda()
    except (OSError, RuntimeError) as error:
        print(f"This needs an NVIDIA GPU: {error}")
        sys.exit(2)
    with step("build the engine"):
        plan = build()
    with step("run the engine"):
        results = run(cuda, plan)
    compare(results, EXPECTED)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
