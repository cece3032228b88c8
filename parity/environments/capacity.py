"""The cores and the memory that this process may use."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path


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
