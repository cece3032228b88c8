"""Runs in a worker: device memory and a stream, through the CUDA driver API."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from cuda.bindings import driver

from parity.arrays import Array
from parity.errors import ParityError

_PAUSE = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry pause()
{
    .reg .u64 start, spent;
    .reg .pred early;
    mov.u64 start, %globaltimer;
again:
    mov.u64 spent, %globaltimer;
    sub.u64 spent, spent, start;
    setp.lt.u64 early, spent, 1000000;
    @early bra again;
    ret;
}
\0"""


def _checked(reply: tuple[Any, ...]) -> Any:
    status, *values = reply
    if status != driver.CUresult.CUDA_SUCCESS:
        raise ParityError(f"CUDA reports {status.name}")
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


def synchronise() -> None:
    """Wait for all work, and raise if any of it failed."""
    _checked(driver.cuCtxSynchronize())


def healthy() -> bool:
    """Whether the context still works. After some errors, every later call fails."""
    return bool(driver.cuCtxSynchronize()[0] == driver.CUresult.CUDA_SUCCESS)


@cache
def _pause_kernel() -> Any:
    image = np.frombuffer(_PAUSE, np.uint8)
    module = _checked(driver.cuModuleLoadData(image.ctypes.data))
    return _checked(driver.cuModuleGetFunction(module, b"pause"))


def enqueue_pause(milliseconds: int) -> None:
    """Have the stream wait, while the work after that is enqueued."""
    for _ in range(milliseconds):
        _checked(driver.cuLaunchKernel(_pause_kernel(), 1, 1, 1, 1, 1, 1, 0, stream(), 0, 0))


class Stopwatch:
    """Two events on the stream."""

    def __init__(self) -> None:
        self._events = [_checked(driver.cuEventCreate(0)) for _ in range(2)]
        self.enqueued_ahead = False
        """Whether all of the latest work was on the stream before the GPU began it."""

    def __del__(self) -> None:
        for event in getattr(self, "_events", ()):
            driver.cuEventDestroy(event)

    def time(self, enqueue: Callable[[], object]) -> float:
        """The milliseconds that the GPU takes for what ``enqueue`` puts on the stream."""
        start, end = self._events
        _checked(driver.cuEventRecord(start, stream()))
        enqueue()
        _checked(driver.cuEventRecord(end, stream()))
        self.enqueued_ahead = driver.cuEventQuery(start)[0] == driver.CUresult.CUDA_ERROR_NOT_READY
        _checked(driver.cuEventSynchronize(end))
        return float(_checked(driver.cuEventElapsedTime(start, end)))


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
