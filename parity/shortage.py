"""Telling a lack of memory or disk space from a fault of the code that met it.

A lack of memory is known by its message or by SIGKILL. A library that meets it with a bare
segmentation fault is taken to have crashed.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from parity.errors import MachineError

_LEAST_BYTES = 64 << 10

_SIGNS = {
    "disk space": "No space left on device|Disk quota exceeded|File too large",
    "memory": (
        "MemoryError|bad_alloc|[Cc]annot allocate memory|[Oo]ut ?[Oo]f ?[Mm]emory|OUT_OF_MEMORY"
        "|Failed to allocate|[Mm]emory allocation (of .* |still )?failed|OOM when allocating"
        "|ResourceExhausted|failed to map segment|Arena alloc failed"
    ),
    "threads or open files": "Too many open files|can't start new thread|pthread_create failed",
}


def machine_fault(cause: str, detail: str = "") -> MachineError:
    """The error for something that the machine did."""
    return MachineError(f"{cause}; the machine is at fault, not the model\n{detail}".strip())


def raise_if_short(complaint: str, folder: Path | None = None) -> None:
    """Raise MachineError if the complaint tells of a shortage, or the folder's disk is full.

    The disk is asked since some writers leave half a file and say nothing, or something else.
    """
    if folder is not None and _is_full(folder):
        raise machine_fault(f"out of disk space in {folder}", complaint)
    for resource, signs in _SIGNS.items():
        if re.search(signs, complaint):
            raise machine_fault(f"out of {resource}", complaint)


def _is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    no_room = disk.f_blocks > 0 and blocks * disk.f_frsize < _LEAST_BYTES
    return no_room or (disk.f_files > 0 and disk.f_favail == 0)
