"""Asking the NVIDIA driver which GPUs there are, without creating a CUDA context."""

from __future__ import annotations

import os
from functools import cache

from parity.documents.model import Model


class Gpu(Model):
    """One GPU, as the driver describes it."""

    name: str
    capability: str
    memory_mib: int
    driver: str
    uuid: str


@cache
def visible_gpus() -> tuple[Gpu, ...]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, in its order."""
    import pynvml

    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        gpus = [_describe(handle) for handle in handles]
        pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return ()
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    if mask is None:
        return tuple(gpus)
    chosen = []
    for entry in map(str.strip, mask.split(",")):
        if entry.startswith("MIG-") and gpus:
            return (gpus[0].model_copy(update={"uuid": entry}),)
        named = [
            gpu
            for index, gpu in enumerate(gpus)
            if entry == str(index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
        ]
        if not named:
            break  # CUDA ignores everything from the first entry that it does not know
        chosen.append(named[0])
    return tuple(chosen)


def _describe(handle: object) -> Gpu:
    import pynvml

    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20
    except pynvml.NVMLError:  # GPUs that share the host's memory do not say
        memory = 0
    return Gpu(
        name=pynvml.nvmlDeviceGetName(handle),
        capability="{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
        memory_mib=memory,
        driver=pynvml.nvmlSystemGetDriverVersion(),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
    )
