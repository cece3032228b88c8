"""Runs in a worker: executing an engine, with its tensors bound by name."""

from __future__ import annotations

import copy
import itertools
import math
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import ParityError
from parity.targets.tensorrt.cuda import Buffer, device, stream, synchronise
from parity.targets.tensorrt.installed import LOGGER, RTX, require, trt
from parity.targets.tensorrt.narrow import BITS, from_bits, to_bits
from parity.targets.tensorrt.outputs import Allocator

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
_DOUBLE = ("float64", "float32")
_NARROW = {"BF16": "bfloat16", "FP8": "float8_e4m3fn"}

# Outputs are filled before each run, so that what a kernel leaves unwritten cannot pass for an
# answer. Both bytes make a float NaN or absurd; they alternate since either is a fair integer.
_POISONS = (0xFF, 0x7F)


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
        if RTX:
            config = self._engine.create_runtime_config()
            kinds = trt.DynamicShapesKernelSpecializationStrategy
            self._configs += (config,)
            config.dynamic_shapes_kernel_specialization_strategy = (
                kinds.EAGER if specialise else kinds.NONE
            )
            if self._cache is None:
                self._cache = config.create_runtime_cache()
            if kernels:
                self._cache.deserialize(kernels)  # it stays empty if they do not suit this GPU
            config.set_runtime_cache(self._cache)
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

    @property
    def dynamic(self) -> bool:
        """Whether the size of any input is open."""
        return any(-1 in tuple(self._engine.get_tensor_shape(name)) for name in self._inputs)

    def general(self) -> Executor:
        """A second context, which never specialises. It needs no kernel compiled again."""
        other = copy.copy(self)
        other._open(b"", specialise=False)
        return other

    def kernels(self) -> bytes:
        """TensorRT-RTX's runtime cache."""
        saved = None if self._cache is None else self._cache.serialize()
        return b"" if saved is None else bytes(memoryview(saved))

    def tensors(self) -> dict[str, Any]:
        """The inputs with their dtypes, the outputs, and each profile's shapes by input."""
        dtypes = {n: _NARROW.get(self._kind(n), self._dtype(n).name) for n in self._inputs}
        indices = range(self._engine.num_optimization_profiles)
        return {
            "inputs": {name: {"dtype": dtype} for name, dtype in dtypes.items()},
            "outputs": self._outputs,
            "profiles": [{name: self._ends(name, at) for name in self._inputs} for at in indices],
        }

    def _ends(self, name: str, profile: int) -> list[list[int]]:
        ends = [self._engine.get_tensor_shape(name)] * 3
        if -1 in tuple(ends[0]):
            ends = self._engine.get_tensor_profile_shape(name, profile)
        return [[*end] for end in ends]

    def describe(self) -> str:
        """The engine inspector's JSON. It is fullest after a run."""
        inspector = self._engine.create_engine_inspector()
        report = str(inspector.get_engine_information(trt.LayerInformationFormat.JSON))
        if "N/A due to dynamic shapes" in report:  # formats are told only for concrete shapes
            inspector.execution_context = self._context
            report = str(
                inspector.get_engine_information(trt.LayerInformationFormat.JSON) or report
            )
        return report

    def run(self, feeds: Tensors) -> Tensors:
        """Compute the outputs."""
        for name in self._inputs:
            # The parser puts __ before the name of an input that is also an output.
            if (own := name if name in feeds else name.removeprefix("__")) not in feeds:
                raise ParityError(f"the engine has an input {name!r}, which the model lacks")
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
            raise ParityError(f"the engine's {name!r} is {kind}, which NumPy cannot hold")
        return np.dtype(_DTYPES[kind])

    def _as_input(self, name: str, value: Array) -> Array:
        """TensorRT reads float64 as float32, and before 10 int64 as int32, but no other type."""
        dtype = self._dtype(name)
        if self._kind(name) in BITS:
            return to_bits(value, dtype)
        narrowed = value.astype(dtype, copy=False)
        fits = value.dtype == np.int64 and (narrowed == value).all()
        if not (value.dtype == dtype or fits or (value.dtype.name, dtype.name) == _DOUBLE):
            raise ParityError(f"the engine takes {name!r} as {dtype}, but it is {value.dtype}")
        return narrowed


def widened(outputs: Tensors, wide: list[str]) -> Tensors:
    """The outputs that ``wide`` names in their 64 bits, where this TensorRT has to give 32."""
    types = {"float32": "float64"}
    if not RTX and trt.__version__.startswith(("8.", "9.")):
        types["int32"] = "int64"
    narrowed = (name for name in wide if name in outputs and outputs[name].dtype.name in types)
    return outputs | {
        name: outputs[name].astype(types[outputs[name].dtype.name]) for name in narrowed
    }
