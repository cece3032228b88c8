"""Error when building softmax in FP32 with TensorRT-RTX

Exits with 0 if the fault does not show.
"""

import base64
import contextlib
import sys
import traceback
import zlib

import tensorrt_rtx as trt


def unpack(text):
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17, "ai.onnx.ml" : 2]
#   >
#   tf2onnx (float[3] input_0) => (float[3] output_0) {
#      [Softmax] output_0 = Softmax (input_0)
#   }
MODEL = bytes(
    unpack(
        "eNrj4BBiL0kzys/Lq5DiNtQzNNczUPDLz0u1amPkUuViz8wrKC2JNxDiyC8tAbOk2IPz00pyEyuUYAy4/iDV5Py8stSi"
        "ktQUhbSi/FyFJPX4+My8tNSi1Lzk1PiCnMTMvHhT9ShRhLFcXBwcjEIsXEwczEliXHBLkMWdWLgYBASd+Li4EjP1QNbo"
        "5eYIMAEA7ugw1g=="
    )
)


PROFILE = {  # the smallest, optimal and largest shape
    "input_0": [(3,), (3,), (3,)],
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
    with step("build the engine"):
        build()
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
