"""How many xdist workers a machine has the memory for."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_WORKER_BYTES = 2_800_000_000
"""An xdist worker with its frameworks."""
_WORKER_GPU_MIB = 2048
"""Room for a CUDA context, TensorRT's libraries and small engines."""


def affordable(workers: int) -> int:
    """At most ``workers``, unless the user has told xdist what ``auto`` means."""
    if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
        return workers
    from parity.environments.gpu import visible_gpus

    return fitting(workers, free_memory(), [gpu.memory_mib for gpu in visible_gpus()])


def fitting(workers: int, memory: int | None, gpus_mib: Sequence[int]) -> int:
    """How many of ``workers`` fit, and at least one. They spread evenly over the GPUs."""
    if memory is not None:
        workers = min(workers, memory // _WORKER_BYTES)
    if gpus_mib and all(gpus_mib):  # a GPU that shares the host's memory reports none
        workers = min(workers, len(gpus_mib) * (min(gpus_mib) // _WORKER_GPU_MIB))
    return max(workers, 1)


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
