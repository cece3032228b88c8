"""The GPUs, the cores and the memory that this process may use, and how many processes fit."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from parity.environments.gpus import Gpu as Gpu
from parity.environments.gpus import by_cuda_driver, by_management_library

_WORKER_BYTES = 2_800_000_000
"""An xdist worker with its frameworks."""
_WORKER_BYTES_WITH_GPU = 4_000_000_000
"""The same in a nightly run in which TensorRT compiles and runs its kernels."""
_WORKER_GPU_MIB = 2048
"""Room for a CUDA context, TensorRT's libraries and small engines."""


@cache
def visible_gpus() -> tuple[Gpu, ...]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, in its order. No CUDA context is created."""
    listed = by_management_library()
    if not any(listed):
        return (*by_cuda_driver(),)  # which has applied the variable itself
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    if mask is None:
        return tuple(gpu for parts in listed for gpu in parts)
    chosen = []
    for entry in map(str.strip, mask.split(",")):
        if entry.isdecimal() and int(entry) < len(listed):
            chosen += listed[int(entry)][:1]
            continue
        named = [gpu for parts in listed for gpu in parts if gpu.uuid.startswith(entry)]
        if not (entry.startswith(("GPU-", "MIG-")) and named):
            break  # CUDA ignores everything from the first entry that it does not know
        chosen.append(named[0])
    return tuple(chosen)


def cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0))


def fitting_memory(processes: int, bytes_each: int, memory: int | None) -> int:
    """How many of ``processes`` fit into ``memory``, if that is known, and at least one."""
    return max(processes if memory is None else min(processes, memory // bytes_each), 1)


def free_memory(root: Path = Path("/")) -> int | None:
    """The bytes that are available, within the limit of a container or any other cgroup."""
    found = []
    with contextlib.suppress(OSError):
        sizes = re.findall(r"MemAvailable: *(\d+) kB", (root / "proc/meminfo").read_text())
        found += [int(size) << 10 for size in sizes]
    for path in _limits(root):
        with contextlib.suppress(OSError, ValueError):  # no limit is written as "max"
            found.append(int(path.read_text()))
    return min(found, default=None)


def _limits(root: Path) -> Iterator[Path]:
    top = root / "sys/fs/cgroup"
    yield top / "memory/memory.limit_in_bytes"
    with contextlib.suppress(OSError):
        for own in re.findall(r"(?m)^0::/(.*)", (root / "proc/self/cgroup").read_text()):
            yield from (top / group / "memory.max" for group in (Path(own), *Path(own).parents))


def affordable(workers: int) -> int:
    """At most ``workers`` for xdist, unless the user has told it what ``auto`` means."""
    if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
        return workers
    return fitting(workers, free_memory(), [gpu.memory_mib for gpu in visible_gpus()])


def fitting(workers: int, memory: int | None, gpus_mib: Sequence[int]) -> int:
    """How many of ``workers`` fit, and at least one. They spread evenly over the GPUs."""
    if gpus_mib and all(gpus_mib):  # a GPU that shares the host's memory reports none
        workers = min(workers, len(gpus_mib) * (min(gpus_mib) // _WORKER_GPU_MIB))
    return fitting_memory(workers, _WORKER_BYTES_WITH_GPU if gpus_mib else _WORKER_BYTES, memory)
