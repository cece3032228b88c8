"""Wrong values when running reduce_sum in FP32 with TensorRT

Exits with 0 if the fault does not show.
"""

from __future__ import annotations

import base64
import itertools
import logging
import math
import sys
import tempfile
import traceback
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import tensorrt as trt
from cuda.bindings import driver
from numpy.typing import NDArray


def unpack(text: str) -> bytearray:
    """Data that is stored in this file."""
    return bytearray(zlib.decompress(base64.b64decode(text)))


# The ONNX model; large weights are shown as inputs.
#   <
#      ir_version: 8,
#      opset_import: ["" : 17, "ai.onnx.ml" : 2]
#   >
#   tf2onnx (int32[4,6] input_0) => (int32[4] output_0)
#      <int64[1] const_fold_opt__7 =  {1}>
#   {
#      [Sum] output_0 = ReduceSum <keepdims: int = 0, noop_with_empty_axes: int = 1> (input_0,
#         const_fold_opt__7)
#   }
MODEL = bytes(
    unpack(
        "eNpljsFKw0AURTMxNONTajqI1LqJghSyCK0LCy6zdOGi7tw80swLDiYzQzLR+jd+oB/hVCEbLzy4vLO4h3MRu/rOaL1f"
        "nKzz9SZfpU9G08M3Awmx0nZwuIJZZXTvsDaNRGMd4kZwM7hfuDh6Htqb4y3JoSJfszPgb0RWqrafB18szK7gXBtj8UO5"
        "V6TWuk8s99TPmYfjfHbNWRIX/5ceOQv+sr318J06RzKtO9OmuyWi0jV1pCtC25RK4/3y5XIUF1M45RPBIeSRv8nuAkZv"
        "AcA9O/yjIoIgmRVTgFLlB5u8bZLwB6PwTWo="
    )
)


BUILD = {
    "profiles": [{"input_0": ((4, 6), (4, 6), (4, 6))}],
    "settings": {"workspace": 4096, "optimization_level": None, "flags": []},
    "tf32": False,
    "typed": False,
    "flag": None,
    "dtype": None,
    "products_only": False,
    "kept": {},
}


RTX = False


INPUTS = {
    "input_0": np.array(
        [
            -46777015,
            26705219,
            -25949045,
            65050861,
            -58191927,
            34019397,
            -61013795,
            -44240411,
            -18981381,
            -26265501,
            45751957,
            -56967833,
            54281349,
            44550315,
            52100581,
            32471805,
            -21848337,
            -41506855,
            53702109,
            -44116313,
            -63037695,
            46843997,
            -55818865,
            18065185,
        ],
        "int32",
    ).reshape((4, 6)),
}
# The framework's own result, before the export.
EXPECTED = {
    "output_0": np.array([-5142510, -161716964, 120048858, -44361582], "int32"),
}


Array = NDArray[Any]


Finding = dict[str, Any]


def _fault(
    kind: str,
    words: str,
    got: Array,
    want: Array,
    bad: Array,
    at: np.intp,
    allowed: float | None = None,
) -> Finding:
    index = tuple(map(int, np.unravel_index(at, bad.shape)))
    ours, theirs = got[index], want[index]
    message = (
        f"{bad.sum():,} of {bad.size:,} elements ({bad.mean():.1%}) {words}; "
        f"worst at {list(index)}: got {ours!s}, wanted {theirs!s}"
    )
    return {
        "kind": kind,
        "message": message if allowed is None else f"{message}, allowed ±{allowed:.3g}",
        "bad_share": float(bad.mean()),
        "index": index,
        "got": float(ours) if np.isfinite(ours) else None,
        "want": float(theirs) if np.isfinite(theirs) else None,
        "allowed": allowed,
    }


def signed_error(got: Array, want: Array) -> Array:
    """Differences, as float64; 0 where either side is not finite."""
    with np.errstate(invalid="ignore"):
        error = np.subtract(got, want, dtype=np.float64)
    finite = np.isfinite(error)
    return np.asarray(error) if finite.all() else np.where(finite, error, 0.0)


def absolute_error(got: Array, want: Array) -> Array:
    """Absolute differences; 0 where either side is not finite."""
    return np.asarray(np.abs(signed_error(got, want)))


def integer_fault(got: Array, want: Array) -> Finding | None:
    """Integers and booleans have to be equal."""
    bad = got != want
    if not bad.any():
        return None
    worst = np.where(bad, absolute_error(got, want) + 1, 0).argmax()
    return _fault("values", "differ", got, want, bad, worst, 0.0)


Tensors = dict[str, Array]


def report(name: str, finding: Finding | None, *arrays: Array) -> None:
    """If something was found, print it with what was got and expected, and exit with 1."""
    if finding:
        kind = finding["kind"] if finding["kind"] in ("missing", "shape", "dtype") else "values"
        print(f"MISMATCH in {name}, {kind}: {finding['message']}")
        with np.printoptions(threshold=64, edgeitems=2, linewidth=100):
            for title, array in zip(("got", "expected"), arrays, strict=False):
                print(f"{title}:\n{array}")
        sys.exit(1)


def structure_fault(got: Array | None, want: Array) -> Finding | None:
    """The output has to exist, with the wanted shape and dtype."""
    if got is None:
        return {"kind": "missing", "message": "is missing"}
    if got.shape != want.shape:
        message = f"has shape {list(got.shape)}, wanted {list(want.shape)}"
        return {"kind": "shape", "message": message}
    if got.dtype != want.dtype:
        return {"kind": "dtype", "message": f"has dtype {got.dtype}, wanted {want.dtype}"}
    return None


def paired(name: str, results: Tensors, expected: Tensors) -> tuple[Array, Array]:
    """An output and what is expected of it, once they are seen to have one shape and dtype."""
    report(name, structure_fault(results.get(name), expected[name]))
    return np.atleast_1d(results[name]), np.atleast_1d(expected[name])


def check(results, expected):
    name = "output_0"
    got, want = paired(name, results, expected)
    report(name, integer_fault(got, want), got, want)


def _checked(reply: tuple[Any, ...]) -> Any:
    status, *values = reply
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA reports {status.name}")
    return values[0] if values else None


@cache
def device() -> dict[str, Any]:
    """Make the first visible GPU current, and describe it."""
    _checked(driver.cuInit(0))
    handle = _checked(driver.cuDeviceGet(0))
    _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(handle))))
    kinds = driver.CUdevice_attribute
    parts = (
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    return {
        "name": _checked(driver.cuDeviceGetName(256, handle)).split(b"\0")[0].decode(),
        "capability": [_checked(driver.cuDeviceGetAttribute(part, handle)) for part in parts],
    }


@cache
def stream() -> int:
    """The stream on which engines run."""
    device()
    return int(_checked(driver.cuStreamCreate(0)))


class Buffer:
    """Device memory that grows on demand, and is freed with the object."""

    def __init__(self) -> None:
        self.address = 0
        self._size = 0

    def __del__(self) -> None:
        if self.address:
            driver.cuMemFree(self.address)

    def reserve(self, size: int) -> None:
        """Make room for ``size`` bytes. What was there may be lost."""
        if size > self._size or not self.address:
            old, self.address, self._size = self.address, 0, 0
            if old:
                _checked(driver.cuMemFree(old))
            self.address, self._size = int(_checked(driver.cuMemAlloc(max(size, 1)))), size

    def fill(self, size: int, byte: int) -> None:
        """Set the first ``size`` bytes."""
        self.reserve(size)
        _checked(driver.cuMemsetD8(self.address, byte, size))

    def enqueue_fill(self, size: int) -> None:
        """Have the stream set the first ``size`` bytes to zero."""
        self.reserve(size)
        _checked(driver.cuMemsetD8Async(self.address, 0, size, stream()))

    def upload(self, array: Array) -> None:
        """Copy an array in."""
        array = np.ascontiguousarray(array)
        self.reserve(array.nbytes)
        if array.size:
            _checked(driver.cuMemcpyHtoD(self.address, array.ctypes.data, array.nbytes))

    def download(self, size: int) -> Array:
        """Copy the first ``size`` bytes out."""
        array = np.empty(size, np.uint8)
        _checked(driver.cuMemcpyDtoH(array.ctypes.data, self.address, size))
        return array


class Allocator(trt.IOutputAllocator):
    """Gives the engine as much as it asks for, and notes the shape that it then reports."""

    def __init__(self, buffer: Buffer) -> None:
        trt.IOutputAllocator.__init__(self)
        self._buffer = buffer
        self.shape: tuple[int, ...] | None = None

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        self._buffer.reserve(size)
        return self._buffer.address

    def reallocate_output_async(
        self, name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int:
        return self.reallocate_output(name, memory, size, alignment)

    def notify_shape(self, name: str, shape: Any) -> None:
        self.shape = tuple(shape)


BITS = {"BF16": "uint16", "FP8": "uint8"}


_LOG = logging.getLogger(__name__)


class _Logger(trt.ILogger):
    """Keeps the errors, prints warnings too so that they outlive a crash, and logs the rest."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)
        line = f"[TensorRT {severity.name.lower()}] {message}"
        if int(severity) <= int(trt.ILogger.Severity.WARNING):
            print(line, file=sys.stderr)
        else:
            _LOG.log(logging.INFO if severity.name == "INFO" else logging.DEBUG, line)


LOGGER = _Logger()


_DOUBLE = ("float64", "float32")


_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
    **BITS,
}


# Outputs are filled before each run, so that what a kernel leaves unwritten cannot pass for an
# answer. Both bytes make a float NaN or absurd; they alternate since either is a fair integer.
_POISONS = (0xFF, 0x7F)


def from_bits(bits: Array) -> Array:
    """The values of bfloat16 if the integers have two bytes, and else those of E4M3."""
    if bits.itemsize == 2:
        return np.asarray(bits.astype(np.uint32) << np.uint32(16), np.uint32).view(np.float32)
    exponent, mantissa = (bits >> 3 & 15).astype(np.int32), bits & 7
    size = np.ldexp(np.where(exponent > 0, mantissa + 8, 2 * mantissa), exponent - 10)
    return np.asarray(np.where(bits & 127 == 127, np.nan, np.where(bits > 127, -size, size)), "f4")


def require(result: Any, failure: str) -> Any:
    """Return ``result``, unless it is the None or False by which TensorRT reports failure."""
    if result is None or result is False:
        cause = f": {LOGGER.errors[0].strip()}" if LOGGER.errors else ""
        raise RuntimeError(failure + cause)
    return result


def synchronise() -> None:
    """Wait for all work, and raise if any of it failed."""
    _checked(driver.cuCtxSynchronize())


def to_bits(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The other way, for values that the type holds exactly."""
    values = np.asarray(values, np.float32)
    if dtype.itemsize == 2:
        return np.asarray(values.view(np.uint32) >> 16, dtype)
    steps = from_bits(np.arange(128, dtype=np.uint8))  # they rise, and end in NaN
    return np.asarray(np.searchsorted(steps, np.abs(values)) | np.signbit(values) * 128, dtype)


class Executor:
    """A deserialised engine and its execution context.

    By default TensorRT-RTX runs general kernels or specialised ones, whichever it has compiled.
    So that a result depends on neither timing nor the cache, a context here uses one kind only.
    """

    def __init__(
        self,
        plan: Any,
        kernels: bytes = b"",
        *,
        specialise: bool = True,
        host_code: bool = False,
        profile: int = 0,
    ) -> None:
        device()
        self._runtime = trt.Runtime(LOGGER)
        if host_code and hasattr(self._runtime, "engine_host_code_allowed"):
            self._runtime.engine_host_code_allowed = True
        self._engine = require(
            self._runtime.deserialize_cuda_engine(plan), "TensorRT cannot load the engine"
        )
        self._profile = profile
        self._configs: tuple[Any, ...] = ()
        self._cache: Any = None
        self._open(kernels, specialise)

    def _open(self, kernels: bytes, specialise: bool) -> None:
        self._context = require(
            self._engine.create_execution_context(*self._configs[-1:]),
            "TensorRT cannot create a context",
        )
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self._inputs = [n for n in names if self._engine.get_tensor_mode(n).name == "INPUT"]
        self._outputs = [name for name in names if name not in self._inputs]
        if self._profile and self.dynamic:
            chosen = self._context.set_optimization_profile_async(self._profile, stream())
            require(chosen, f"the engine has no profile {self._profile}")
        on_host = (n for n in self._inputs if self._engine.get_tensor_location(n).name == "HOST")
        self._on_host: Tensors = {name: np.zeros(0) for name in on_host}
        """The inputs that are shapes, whose values the context reads here."""
        self._buffers = {name: Buffer() for name in names if name not in self._on_host}
        self._poisons = itertools.cycle(_POISONS)
        self._allocators: dict[str, Allocator] = {}

    def __del__(self) -> None:
        vars(self).pop("_context", None)  # before the cache and the engine that it points to

    def _ends(self, name: str, profile: int) -> list[list[int]]:
        ends = [self._engine.get_tensor_shape(name)] * 3
        if -1 in tuple(ends[0]):
            ends = self._engine.get_tensor_profile_shape(name, profile)
        return [[*end] for end in ends]

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        for name in self._inputs:
            # The parser puts __ before the name of an input that is also an output.
            if (own := name if name in feeds else name.removeprefix("__")) not in feeds:
                raise RuntimeError(f"the engine has an input {name!r}, which the model lacks")
            value = self._as_input(name, feeds[own])
            accepted = self._context.set_input_shape(name, value.shape)
            require(accepted, f"the engine refuses shape {list(value.shape)} for {name!r}")
            if name in self._on_host:
                held = self._on_host[name] = np.ascontiguousarray(value)
                bound = self._context.set_tensor_address(name, held.ctypes.data)
                require(bound, f"cannot bind {name!r}")
            else:
                self._buffers[name].upload(value)
        shapes = {name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs}
        poison = next(self._poisons)
        for name, shape in shapes.items():
            if min(shape, default=0) >= 0:
                self._buffers[name].fill(math.prod(shape) * self._dtype(name).itemsize, poison)
                continue
            if name not in self._allocators:
                self._allocators[name] = Allocator(self._buffers[name])
                self._context.set_output_allocator(name, self._allocators[name])
            self._allocators[name].shape = None
        for name in self._buffers.keys() - self._allocators.keys():
            bound = self._context.set_tensor_address(name, self._buffers[name].address)
            require(bound, f"cannot bind {name!r}")
        synchronise()
        self.enqueue()
        synchronise()
        for name, allocator in self._allocators.items():
            shapes[name] = require(allocator.shape, f"the engine gives {name!r} no shape")
        return {name: self._download(name, shape) for name, shape in shapes.items()}

    def enqueue(self) -> None:
        """Start the engine on the inputs of the last run."""
        require(self._context.execute_async_v3(stream()), "the engine does not run")

    def _download(self, name: str, shape: tuple[int, ...]) -> Array:
        dtype = self._dtype(name)
        data = np.zeros(shape, dtype)
        if data.size:
            data = self._buffers[name].download(data.nbytes).view(dtype).reshape(shape)
        return from_bits(data) if self._kind(name) in BITS else data

    def _kind(self, name: str) -> str:
        return str(self._engine.get_tensor_dtype(name).name)

    def _dtype(self, name: str) -> np.dtype[Any]:
        if (kind := self._kind(name)) not in _DTYPES:
            raise RuntimeError(f"the engine's {name!r} is {kind}, which NumPy cannot hold")
        return np.dtype(_DTYPES[kind])

    def _as_input(self, name: str, value: Array) -> Array:
        """TensorRT reads float64 as float32, and before 10 int64 as int32, but no other type."""
        dtype = self._dtype(name)
        if self._kind(name) in BITS:
            return to_bits(value, dtype)
        narrowed = value.astype(dtype, copy=False)
        fits = value.dtype == np.int64 and (narrowed == value).all()
        if not (value.dtype == dtype or fits or (value.dtype.name, dtype.name) == _DOUBLE):
            raise RuntimeError(f"the engine takes {name!r} as {dtype}, but it is {value.dtype}")
        return narrowed


def _apply(settings: dict[str, Any], config: Any) -> None:
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace"] << 20)
    for flag in settings["flags"]:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if settings["optimization_level"] is not None:
        if not hasattr(config, "builder_optimization_level"):
            raise RuntimeError(f"TensorRT {trt.__version__} has no optimization level")
        config.builder_optimization_level = settings["optimization_level"]


def _leave_out_libraries(config: Any) -> None:
    """Use TensorRT's own kernels only, as it does by default from release 10 on."""
    if not trt.__version__.startswith("8."):
        return
    sources = config.get_tactic_sources()
    for name in ("CUDNN", "CUBLAS", "CUBLAS_LT"):
        sources &= ~(1 << int(getattr(trt.TacticSource, name)))
    config.set_tactic_sources(sources)


@cache
def _load_own() -> None:
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(LOGGER, "")


@cache
def builder() -> Any:
    """The process's builder. Creating one takes seconds in some releases."""
    _load_own()
    return trt.Builder(LOGGER)


def _profile(
    inputs: list[Any], shapes: dict[str, list[list[int]]], values: dict[str, list[int]]
) -> Any:
    profile = builder().create_optimization_profile()
    for tensor in inputs:
        # The parser puts __ before the name of an input that is also an output.
        name = tensor.name if tensor.name in shapes else tensor.name.removeprefix("__")
        if tensor.is_shape_tensor and name in values:
            profile.set_shape_input(tensor.name, *[values[name]] * 3)
        else:
            profile.set_shape(tensor.name, *shapes[name])
    return profile


def _set_flags(network: Any, config: Any, flag: str | None) -> None:
    if flag:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    ends = [network.get_input(index) for index in range(network.num_inputs)]
    ends += [network.get_output(index) for index in range(network.num_outputs)]
    for tensor in ends:
        if tensor.dtype == trt.DataType.INT8:
            tensor.dynamic_range = (-127.0, 127.0)  # a scale of 1: plain integers
            config.set_flag(trt.BuilderFlag.INT8)


def build(
    *,
    onnx: str,
    profiles: list[dict[str, list[list[int]]]],
    settings: dict[str, Any],
    tf32: bool,
    typed: bool,
    flag: str | None,
    dtype: str | None,
    products_only: bool,
    kept: dict[str, list[str]],
    shape_values: dict[str, list[int]] | None = None,
) -> Any:
    """Return the serialised engine. A network that is not ``typed`` gets its precision here."""
    kinds = trt.NetworkDefinitionCreationFlag
    kind = kinds.STRONGLY_TYPED if typed else getattr(kinds, "EXPLICIT_BATCH", None)
    network = builder().create_network(0 if kind is None else 1 << int(kind))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse_from_file(onnx):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError("TensorRT's parser refuses the model: " + "\n".join(errors))

    config = builder().create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    (config.set_flag if tf32 else config.clear_flag)(trt.BuilderFlag.TF32)
    _apply(settings, config)
    _leave_out_libraries(config)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    # An output is open, although no input is, if its shape depends on the data.
    if shape_values or any(-1 in tuple(tensor.shape) for tensor in inputs + outputs):
        for profile in profiles:
            config.add_optimization_profile(_profile(inputs, profile, shape_values or {}))
    constrained = False
    if not typed:
        _set_flags(network, config, flag)

    context: AbstractContextManager[None] = nullcontext()
    with context:
        if constrained:
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        plan = builder().build_serialized_network(network, config)
        if plan is None and constrained:  # some layer has no such kernel
            config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
            plan = builder().build_serialized_network(network, config)
    return require(plan, "TensorRT's builder fails")


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what comes next, in case it crashes, and exit with 1 if it raises."""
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
        device()
    except (OSError, RuntimeError) as error:
        print(f"This needs an NVIDIA GPU: {error}")
        sys.exit(2)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file, step("build the engine"):
        file.write(MODEL)
        file.flush()
        plan = build(onnx=file.name, **BUILD)
    print(f"The engine has {plan.nbytes} bytes.")
    with step("run the engine"):
        results = Executor(plan, specialise=True).run(INPUTS)
    check(results, EXPECTED)
    print("OK: the fault does not show.")


if __name__ == "__main__":
    main()
