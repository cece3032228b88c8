"""Standalone code that builds and runs an engine as ``targets/tensorrt`` does."""

from __future__ import annotations

import textwrap

from parity.reproducing.scripts.literals import literal, wrapped
from parity.targets.base import Request

_FLAG_TYPES = {"fp16": "HALF", "bf16": "BF16", "int8": "INT8"}

_PARSE = """\
parser = trt.OnnxParser(network, LOGGER)
if not parser.parse(MODEL):
    errors = "\\n".join(str(parser.get_error(index)) for index in range(parser.num_errors))
    raise RuntimeError(f"TensorRT's parser refuses the model: {errors}")
config = builder.create_builder_config()
config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED"""

_OWN_KERNELS = """\
if trt.__version__.startswith("8."):  # only TensorRT's own kernels, as from release 10 on
    sources = config.get_tactic_sources()
    for name in ("CUDNN", "CUBLAS", "CUBLAS_LT"):
        sources &= ~(1 << int(getattr(trt.TacticSource, name)))
    config.set_tactic_sources(sources)"""

_PROFILE = """\
inputs = [network.get_input(index) for index in range(network.num_inputs)]
if any(-1 in tuple(tensor.shape) for tensor in inputs):
    profile = builder.create_optimization_profile()
    for tensor in inputs:
        profile.set_shape(tensor.name, *of_input(PROFILE, tensor.name))
    config.add_optimization_profile(profile)"""

_INTEGERS = """\
for tensor in inputs + [network.get_output(index) for index in range(network.num_outputs)]:
    if tensor.dtype == trt.DataType.INT8 and trt.__version__.startswith("8."):
        tensor.dynamic_range = (-127.0, 127.0)  # a scale of 1: plain integers
        config.set_flag(trt.BuilderFlag.INT8)"""

_CONSTRAIN = """\
kinds = ["CONVOLUTION", "DECONVOLUTION", "MATRIX_MULTIPLY", "FULLY_CONNECTED", "ACTIVATION"]
kinds += ["POOLING", "SCALE", "SOFTMAX", "ELEMENTWISE", "REDUCE"]
for layer in map(network.get_layer, range(network.num_layers)):
    y = layer.get_output(0)
    if layer.type.name in kinds and y.dtype == trt.DataType.FLOAT and not y.is_shape_tensor:
        layer.precision = trt.DataType.{}
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)"""

_KEEP = """\
pending = []  # of an ONNX node's layers, only the last has its tensor's name
for layer in map(network.get_layer, range(network.num_layers)):
    pending.append(layer)
    if layer.get_output(0).name.startswith("(Unnamed"):
        continue
    for own in pending if layer.get_output(0).name in in_fp32 else ():
        y = own.get_output(0)
        if y.dtype == trt.DataType.FLOAT and not y.is_shape_tensor:
            own.precision = trt.DataType.FLOAT
            own.set_output_type(0, trt.DataType.FLOAT)
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    pending = []"""

_RELAX = """\
if plan is None and config.get_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS):
    config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
    plan = builder.build_serialized_network(network, config)"""

_FINISH = """\
if plan is None:
    raise RuntimeError("TensorRT's builder fails")
return bytes(memoryview(plan))"""

_OF_INPUT = '''\
def of_input(table, name):
    """The parser puts __ before the name of an input that is also an output."""
    return table[name if name in table else name.removeprefix("__")]'''

_RUN = '''\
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
    return results'''

_CONTEXT = """\
    config = engine.create_runtime_config()
    kinds = trt.DynamicShapesKernelSpecializationStrategy
    config.dynamic_shapes_kernel_specialization_strategy = getattr(kinds, specialization)
    context = require(engine.create_execution_context(config), """

_EXECUTE = """\
with step("run the engine"):
    results = run(cuda, plan)
compare(results, EXPECTED)"""

OPEN_GPU = """\
try:
    cuda = Cuda()
except (OSError, RuntimeError) as error:
    print(f"This needs an NVIDIA GPU: {error}")
    sys.exit(2)"""


def run_code(request: Request, *, rtx: bool) -> tuple[str, str]:
    """``run()``, and the lines that call it: once for each kind of kernel that parity judges."""
    if not rtx or all(low == high for low, _, high in request.profile.values()):
        return _RUN, _EXECUTE
    chosen = request.builder.specialization
    strategies = ["EAGER", "NONE"] if chosen == "lazy" else [chosen.upper()]
    code = _RUN.replace("    context = require(engine.create_execution_context(), ", _CONTEXT)
    loop = (
        f"for specialization in {literal(strategies)}:\n"
        '    print(f"Kernel specialization: {specialization}")\n'
    )
    call = "run(cuda, plan)", "run(cuda, plan, specialization)"
    return code.replace(*call), loop + textwrap.indent(_EXECUTE.replace(*call), "    ")


def build_code(request: Request, *, typed: bool, rtx: bool) -> str:
    """``build()``, with only the steps that this request takes."""
    precision, settings = request.precision, request.builder
    lines = ["builder = trt.Builder(LOGGER)"]
    if not rtx:
        lines.insert(0, 'trt.init_libnvinfer_plugins(LOGGER, "")')
    if typed:
        lines.append("flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)")
    else:
        lines.append(
            'explicit = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)'
        )
        lines.append("flags = 0 if explicit is None else 1 << int(explicit)")
    lines += [
        "network = builder.create_network(flags)",
        _PARSE,
        f"config.{'set' if precision == 'tf32' else 'clear'}_flag(trt.BuilderFlag.TF32)",
        f"config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, {settings.workspace} << 20)",
        *(f"config.set_flag(trt.BuilderFlag.{flag})" for flag in settings.flags),
    ]
    if settings.optimization_level is not None:
        lines.append(f"config.builder_optimization_level = {settings.optimization_level}")
    lines += [_PROFILE] if rtx else [_OWN_KERNELS, _PROFILE]
    constraints = []
    if not typed:
        if precision in _FLAG_TYPES:
            lines.append(f"config.set_flag(trt.BuilderFlag.{precision.upper()})")
        lines.append(_INTEGERS)
        if request.constrain and precision in ("fp16", "bf16"):
            constraints.append(_CONSTRAIN.format(_FLAG_TYPES[precision]))
        if request.kept:
            constraints += [wrapped(f"in_fp32 = {literal(list(request.kept))}", 4)[4:], _KEEP]
    lines += [*constraints, "plan = builder.build_serialized_network(network, config)"]
    lines += [_RELAX, _FINISH] if constraints else [_FINISH]
    body = "\n".join(f"    {line}" for block in lines for line in block.splitlines())
    shapes = "".join(
        wrapped(f"{literal(name)}: {literal([*map(tuple, ends)])},", 4) + "\n"
        for name, ends in request.profile.items()
    )
    return (
        f"PROFILE = {{  # the smallest, optimal and largest shape\n{shapes}}}\n"
        f"LOGGER = trt.Logger(trt.Logger.WARNING)\n\n\n{_OF_INPUT}\n\n\ndef build():\n{body}"
    )
