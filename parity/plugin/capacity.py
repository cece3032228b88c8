"""How many xdist workers a machine has the memory for."""

from __future__ import annotations

import os
from collections.abc import Sequence

_WORKER_BYTES = 2_800_000_000
"""An xdist worker with its frameworks."""
_WORKER_GPU_MIB = 2048
"""Room for a CUDA context, TensorRT's libraries and small engines."""


def affordable(workers: int) -> int:
    """At most ``workers``, unless the user has told xdist what ``auto`` means."""
    if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
        return workers
    from parity.environments.capacity import free_memory
    from parity.environments.gpu import visible_gpus

    return fitting(workers, free_memory(), [gpu.memory_mib for gpu in visible_gpus()])


def fitting(workers: int, memory: int | None, gpus_mib: Sequence[int]) -> int:
    """How many of ``workers`` fit, and at least one. They spread evenly over the GPUs."""
    from parity.environments.capacity import fitting_memory

    if gpus_mib and all(gpus_mib):  # a GPU that shares the host's memory reports none
        workers = min(workers, len(gpus_mib) * (min(gpus_mib) // _WORKER_GPU_MIB))
    return fitting_memory(workers, _WORKER_BYTES, memory)
