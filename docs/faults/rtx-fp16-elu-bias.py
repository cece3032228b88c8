"""Wrong values when running elu in FP16 with TensorRT-RTX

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
#   mxnet_converted_model (float[8,16] input_0) => (float[8,16] leakyrelu0) {
#      ["input_0/fp16"] "input_0/fp16" = Cast <to: int = 10> (input_0)
#      [leakyrelu0] "leakyrelu0/fp16" = Elu <alpha: float = 1.7> ("input_0/fp16")
#      ["leakyrelu0/fp32"] leakyrelu0 = Cast <to: int = 1> ("leakyrelu0/fp16")
#   }
MODEL = bytes(
    unpack(
        "eNrj4LDqYeIy42LPzCsoLYk3EOKBMvTTCgzNpFB4SizOicUlWpxcTCX5ElwLGJm4HLlQFAjx56QmZlcWpeaUQvVzIQSU"
        "mF1zSrX4uVgTcwoyEkVnzbxpv4CRkcueC12TEJImKVRJYyMUNzAC3SAkmluRl1oSn5yfV5ZaVJKaEp+bn5KaEyWJ8BIf"
        "Fw8HoxAHFxMHCAskyXAh2YAu68QkIAgADDBKSw=="
    )
)


INPUTS = {
    "input_0": np.frombuffer(
        unpack(
            "eNoBAAL//XjSOcAI5qtAr5icQPnabb++ZBNAS9tawJ1VpsBvdIS/YBMmQLs2sMCNLUbADlI1wJGcrEAlEC7AuFW2"
            "QAybIUBlFp7APj7lP4R41z8U1BbA13stv79tjD+4rTbAaku7PyOJjkCvtOm/pTVuvOtVBz7jlRa/Ff03wK0dKEBh"
            "hGVAoJWyvyDWzUBv9CjA1X8mv6jtcMC5hUpAuEz0P9GV2cDU+bO/uu3SQND4EEAWNf6/YghYQBcByD9oiybAUBhk"
            "P/gzT8AUi9M/RYG2vkj9A0ASkh1AZu/fPyH8QsDtqnZAb9dLQJS5pD9yZZHAcO6VvxtOQsBsW+4/p3MWwPPutb/z"
            "nnI+s7tuwPzXsT/1ihy/bDPQwNNXrT+eEyXAlvErP2E5Ob/NqhlAaBCvwMHPiEB6ysFAZUa9P+gwPz8P66+9ll8F"
            "QPgSnL9Ky5NAb0kSwG4iqcCpXCC+TJgWwGD3TsC3Mqs+TzrCP1HAVEASVNE/GjBXwOFulb+M7wLAeLXSv2rw+kDb"
            "z0A/AvVEwLDJ1j84zgXAZqpXwMeBSL49vqrAETsbwIAXfMBtyMY/34gkvzDiwD/nzpTAjEfTvnHD3r9wJt7AP3ER"
            "wNOZwL8Yan3Ao34JQEftscAUXzNAMWySwC7yqMBgQcm/HaxqQD8Kc8Bpf0fAwVi5QKeTtkCAb6Q/q48CRw=="
        ),
        "float32",
    ).reshape((8, 16)),
}
# The framework's own result, before the export.
EXPECTED = {
    "leakyrelu0": np.frombuffer(
        unpack(
            "eNoBAAL//R+rzb8I5qtAr5icQHSrg7++ZBNArHrSv6tl2L+cSYy/YBMmQHa32L9jw8+/iszMv5GcrEAJQ8u/uFW2"
            "QAybIUAlC9i/Pj7lP4R41z9z/MS/yDRWv79tjD9ZEc2/aku7PyOJjkBLjLa/bQPJvOtVBz4yh0G/WVLNv60dKEBh"
            "hGVAja6jvyDWzUAPEsq/BhhQv2aO1L+5hUpAuEz0P4db2b/JQ6S/uu3SQND4EEBYvLu/YghYQBcByD98ecm/UBhk"
            "P5gO0b8Ui9M/Nn4Cv0j9A0ASkh1AZu/fP5BCz7/tqnZAb9dLQJS5pD8wSde/jyeWv0wmz79sW+4/TN3EvwITpb/z"
            "nnI+V2HUv/zXsT9JFke/YEbZv9NXrT+0Gcm/lvErP70cYL/NqhlAMK/Yv8HPiEB6ysFAZUa9P+gwPz/VSQ++ll8F"
            "QJdQmb9Ky5NAXXjDv3h/2L9WV3y+KenEv34G0b+3Mqs+TzrCP1HAVEASVNE/Hg/Svzfklb+seL2/N6avv2rw+kDb"
            "z0A/45LPv7DJ1j9vtL6/eh3Sv23Imr5Njdi/PlvGvxJd1b9tyMY/HVhOvzDiwD8ahde/LyUTv3Rrs7/IY9m/Hi3D"
            "vzdGqb9Bc9W/o34JQEDD2L8UXzNA41vXv8192L8Ib6y/HaxqQE641L/I9s+/wVi5QKeTtkCAb6Q/k2MHKw=="
        ),
        "float32",
    ).reshape((8, 16)),
}
ALLOWED = {  # the largest error, and the root-mean-square error
    "leakyrelu0": (0.00919, 0.00122),
}


PROFILE = {  # the smallest, optimal and largest shape
    "input_0": [(8, 16), (8, 16), (8, 16)],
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
