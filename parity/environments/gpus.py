"""Asking NVIDIA's driver which GPUs there are."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from parity.documents.model import Model

_CAPABILITY = (75, 76)  # members of CUdevice_attribute


class Gpu(Model):
    """One GPU, as the driver describes it."""

    name: str
    capability: str
    memory_mib: int
    driver: str
    uuid: str

    @property
    def has_cuda_13(self) -> bool:
        """Whether its driver runs programs for that release."""
        number = self.driver.removeprefix("CUDA ").partition(".")[0]
        return number.isdecimal() and int(number) >= (13 if "CUDA" in self.driver else 580)


def by_management_library() -> list[list[Gpu]]:
    """For each GPU in turn: itself, its MIG slices, or nothing if it cannot be accessed."""
    import pynvml

    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    listed: list[list[Gpu]] = [[] for _ in range(count)]
    for index, parts in enumerate(listed):
        with suppress(pynvml.NVMLError):
            card = pynvml.nvmlDeviceGetHandleByIndex(index)
            parts += [_describe(card, part) for part in [*_slices(card)] or [card]]
    pynvml.nvmlShutdown()
    # A Jetson has a UUID there, but not one by which CUDA would find it.
    return [[gpu for gpu in parts if gpu.uuid.startswith(("GPU-", "MIG-"))] for parts in listed]


def _slices(card: Any) -> Iterator[Any]:
    import pynvml

    with suppress(pynvml.NVMLError):  # most GPUs have no such mode
        divided = pynvml.nvmlDeviceGetMigMode(card)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
        for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card) if divided else 0):
            with suppress(pynvml.NVMLError):  # not every place is taken
                yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index)


def _describe(card: Any, part: Any) -> Gpu:
    import pynvml

    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(part).total >> 20
    except pynvml.NVMLError:  # GPUs that share the host's memory do not say
        memory = 0
    return Gpu(
        name=pynvml.nvmlDeviceGetName(card),
        capability="{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(card)),
        memory_mib=memory,
        driver=pynvml.nvmlSystemGetDriverVersion(),
        uuid=pynvml.nvmlDeviceGetUUID(part),
    )


def by_cuda_driver(library: str = "libcuda.so.1") -> Iterator[Gpu]:
    """The first GPU, where there is no management library, as on a Jetson."""
    try:
        cuda = ctypes.CDLL(library)
    except OSError:
        return
    device, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0):
        return
    numbers = [ctypes.c_int() for _ in _CAPABILITY]
    for number, attribute in zip(numbers, _CAPABILITY, strict=True):
        cuda.cuDeviceGetAttribute(ctypes.byref(number), attribute, device)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    yield Gpu(
        name=name.value.decode(),
        capability=".".join(str(number.value) for number in numbers),
        memory_mib=0,
        driver=f"CUDA {version.value // 1000}.{version.value % 1000 // 10}",
        uuid=os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0],
    )
