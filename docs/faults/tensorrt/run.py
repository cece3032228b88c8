"""Models that TensorRT gets wrong. Each has a folder beside this file, with the name of its fault.

    pip install tensorrt-rtx==1.6.1.120 cuda-bindings numpy     # or tensorrt==8.5.3.1, or 8.6.0
    python run.py NAME

It prints what goes wrong, and exits with 1 if anything does. A folder holds model.onnx, inputs.npz
and expected.npz, as `parity conformance --keep` writes them. Where the fault's entry names one of
ONNX's node tests, they are that test's, from the ONNX project under the Apache License 2.0. The
FP8 attention is cut from facebook/detr-resnet-50, under the same licence, with seeded matrices.
"""

import sys
from pathlib import Path

import numpy as np
from cuda.bindings import driver

try:
    import tensorrt_rtx as trt
except ImportError:
    import tensorrt as trt

DTYPES = {"FLOAT": "float32", "HALF": "float16"}  # the others have NumPy's names
LOGGER = trt.Logger(trt.Logger.ERROR)


def checked(reply):
    assert reply[0] == driver.CUresult.CUDA_SUCCESS, reply[0]
    return reply[-1]


def build(path, feeds):
    builder, kinds = trt.Builder(LOGGER), trt.NetworkDefinitionCreationFlag
    typed = hasattr(kinds, "STRONGLY_TYPED")
    network = builder.create_network(
        1 << int(kinds.STRONGLY_TYPED if typed else kinds.EXPLICIT_BATCH)
    )
    parser = trt.OnnxParser(network, LOGGER)
    assert parser.parse_from_file(str(path)), parser.get_error(0)
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    config.clear_flag(trt.BuilderFlag.TF32)
    inputs = [*map(network.get_input, range(network.num_inputs))]
    for tensor in inputs:
        if tensor.is_shape_tensor:
            profile.set_shape_input(tensor.name, *[feeds[tensor.name].ravel().tolist()] * 3)
        else:
            profile.set_shape(tensor.name, *[feeds[tensor.name].shape] * 3)
    config.add_optimization_profile(profile)
    for tensor in () if typed else (*inputs, *map(network.get_output, range(network.num_outputs))):
        if tensor.dtype == trt.DataType.HALF:
            config.set_flag(trt.BuilderFlag.FP16)
        if tensor.dtype == trt.DataType.INT8:
            tensor.dynamic_range = (-127, 127)
            config.set_flag(trt.BuilderFlag.INT8)
    return trt.Runtime(LOGGER).deserialize_cuda_engine(
        builder.build_serialized_network(network, config)
    )


class Output(trt.IOutputAllocator):
    def __init__(self):
        trt.IOutputAllocator.__init__(self)

    def reallocate_output(self, name, memory, size, *alignment_and_stream):
        self.address = int(checked(driver.cuMemAlloc(size + 1)))
        return self.address

    reallocate_output_async = reallocate_output

    def notify_shape(self, name, shape):
        self.shape = tuple(shape)


def run(engine, feeds):
    context, outputs, held = engine.create_execution_context(), {}, []

    def dtype(name):
        kind = engine.get_tensor_dtype(name).name
        return DTYPES.get(kind, kind.lower())

    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        if engine.get_tensor_mode(name).name == "OUTPUT":
            context.set_output_allocator(name, outputs.setdefault(name, Output()))
            continue
        held.append(value := np.array(feeds[name], dtype(name), order="C"))
        address = value.ctypes.data
        if engine.get_tensor_location(name).name == "DEVICE":
            address = int(checked(driver.cuMemAlloc(value.nbytes + 1)))
            checked(driver.cuMemcpyHtoD(address, value.ctypes.data, value.nbytes))
        context.set_input_shape(name, value.shape)
        context.set_tensor_address(name, address)
    assert context.execute_async_v3(int(checked(driver.cuStreamCreate(0))))
    checked(driver.cuCtxSynchronize())
    results = {name: np.empty(output.shape, dtype(name)) for name, output in outputs.items()}
    for name, result in results.items():
        checked(driver.cuMemcpyDtoH(result.ctypes.data, outputs[name].address, result.nbytes))
    return results


def difference(got, want):
    if got.shape != want.shape:
        return f"has the shape {got.shape}, and should have {want.shape}"
    error = np.abs(got.astype(float) - want)
    at = np.argmax(error)
    right = error.max() <= 1e-3 * np.abs(want).max()
    return "" if right else f"has {got.flat[at]}, and should have {want.flat[at]}"


if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    feeds = dict(np.load(folder / "inputs.npz"))
    results = run(build(folder / "model.onnx", feeds), feeds)
    found = {
        n: difference(results[n], want) for n, want in np.load(folder / "expected.npz").items()
    }
    wrong = [f"wrong: {name} {text}" for name, text in found.items() if text]
    print(*wrong or ["right"], sep="\n")
    sys.exit(bool(wrong))
