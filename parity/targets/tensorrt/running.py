"""Runs in a worker: executing an engine, with its tensors bound by name."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from parity.arrays import Array, Tensors
from parity.errors import ParityError
from parity.targets.tensorrt import cuda
from parity.targets.tensorrt.installed import LOGGER, require, trt

_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
}

# Outputs are filled before each run, so that what a kernel leaves unwritten cannot pass for an
# answer. Both bytes make a float NaN or absurd; they alternate since either is a fair integer.
_POISONS = (0xFF, 0x7F)


class Executor:
    """A deserialised engine and its execution context."""

    def __init__(self, plan: Any) -> None:
        cuda.device()
        self._runtime = trt.Runtime(LOGGER)
        self._engine = require(
            self._runtime.deserialize_cuda_engine(plan), "TensorRT cannot load the engine"
        )
        self._context = require(
            self._engine.create_execution_context(), "TensorRT cannot create a context"
        )
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self._inputs = [n for n in names if self._engine.get_tensor_mode(n).name == "INPUT"]
        self._outputs = [name for name in names if name not in self._inputs]
        self._buffers = {name: cuda.Buffer() for name in names}
        self._poisons = itertools.cycle(_POISONS)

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
            value = self._as_input(name, feeds[name])
            accepted = self._context.set_input_shape(name, value.shape)
            require(accepted, f"the engine refuses shape {list(value.shape)} for {name!r}")
            self._buffers[name].upload(value)
        shapes = {name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs}
        sizes = {name: math.prod(shapes[name]) * self._dtype(name).itemsize for name in shapes}
        poison = next(self._poisons)
        for name, shape in shapes.items():
            require(min(shape, default=0) >= 0, f"the engine gives {name!r} no shape in advance")
            self._buffers[name].fill(sizes[name], poison)
        for name, buffer in self._buffers.items():
            require(self._context.set_tensor_address(name, buffer.address), f"cannot bind {name!r}")
        cuda.synchronise()
        require(self._context.execute_async_v3(cuda.stream()), "the engine does not run")
        cuda.synchronise()
        return {
            name: self._buffers[name].download(sizes[name]).view(self._dtype(name)).reshape(shape)
            for name, shape in shapes.items()
        }

    def _dtype(self, name: str) -> np.dtype[Any]:
        kind = self._engine.get_tensor_dtype(name).name
        if kind not in _DTYPES:
            raise ParityError(f"the engine's {name!r} is {kind}, which NumPy cannot hold")
        return np.dtype(_DTYPES[kind])

    def _as_input(self, name: str, value: Array) -> Array:
        """Releases before 10 read int64 as int32; any other change of type is a fault."""
        dtype = self._dtype(name)
        narrowed = value.astype(dtype, copy=False)
        if value.dtype != dtype and (value.dtype != np.int64 or (narrowed != value).any()):
            raise ParityError(f"the engine takes {name!r} as {dtype}, but it is {value.dtype}")
        return narrowed
