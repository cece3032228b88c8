"""Which GPUs a framework's wheel has kernels for, read from the wheel's own library."""

from __future__ import annotations

import mmap
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from parity.environments.machine import Gpu
from parity.environments.pool import Environment
from parity.errors import UnavailableError, UnsupportedError
from parity.registry import FRAMEWORKS

_FATBIN = struct.Struct("<IHHQ")  # magic, version, size of this header, size of the entries
_ENTRY = struct.Struct("<HHIQ12xI")  # kind, flags, size of this header, of the code, architecture
_SECTION = struct.Struct("<I20xQQ")  # where its name is, offset, size
_MAGIC, _PTX = 0xBA55ED50, 1


def _fatbin_section(data: mmap.mmap) -> range:
    if data[:5] != b"\x7fELF\x02":
        return range(0)
    (table,), (size, count, names) = (
        struct.unpack_from("<Q", data, 0x28),
        struct.unpack_from("<HHH", data, 0x3A),
    )
    sections = [_SECTION.unpack_from(data, table + index * size) for index in range(count)]
    for name, offset, length in sections:
        start = sections[names][1] + name
        if data[start : start + 11] == b".nv_fatbin\0":
            return range(offset, offset + length)
    return range(0)


def _units(data: mmap.mmap) -> Iterator[set[str]]:
    """For each source file that was compiled, its targets."""
    section = _fatbin_section(data)
    at = section.start
    while (at := data.find(_MAGIC.to_bytes(4, "little"), at, section.stop)) >= 0:
        _, _, header, length = _FATBIN.unpack_from(data, at)
        at, end, targets = at + max(header, 4), at + header + length, set()
        while at < end:
            kind, _, header, length, architecture = _ENTRY.unpack_from(data, at)
            targets.add(f"{'compute' if kind == _PTX else 'sm'}_{architecture}")
            at += max(header + length, 1)
        yield targets


def architectures(library: Path) -> list[str]:
    """Such as ``sm_80`` for machine code, and ``compute_80`` for PTX. Empty for a CPU build.

    Only what most of the code has counts, since a library may hold parts of NVIDIA's own.
    """
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            units = list(_units(data))
    except (OSError, ValueError, IndexError, struct.error):
        return []
    counts = Counter(target for unit in units for target in unit)
    common = (target for target, count in counts.items() if 2 * count > len(units))
    return sorted(common, key=lambda target: (_number(target), target[0] == "c"))


def _number(target: str) -> int:
    return int(target.partition("_")[2])


def runs_on(target: str, capability: str) -> bool:
    """Machine code runs within its major version, and PTX is compiled for any later GPU."""
    ours, theirs = _number(target), int(capability.replace(".", ""))
    return ours <= theirs and (target.startswith("compute") or ours // 10 == theirs // 10)


def wheel_architectures(environment: Environment, framework: str) -> list[str]:
    """What the framework in this environment was compiled for."""
    if not (libraries := FRAMEWORKS[framework].kernel_libraries):
        return []
    package = FRAMEWORKS[framework].own_module or framework
    folder = Path(environment.worker.call("parity.environments.inventory:folder", package=package))
    return next(filter(None, (architectures(folder / name) for name in libraries)), [])


def missing_kernels(environment: Environment, framework: str, gpu: Gpu) -> str | None:
    """A warning if this is a GPU build whose own kernels cannot run on this GPU."""
    targets = wheel_architectures(environment, framework)
    if not targets or any(runs_on(target, gpu.capability) for target in targets):
        return None
    return (
        f"this {framework} has kernels for {', '.join(targets)}, and none for the {gpu.name} "
        f"(compute capability {gpu.capability}), so its own ops fail or give wrong numbers there"
    )


def require_gpu_build(environment: Environment, framework: str, gpu: Gpu | None) -> None:
    """Raise unless the framework's own ops can run on this GPU."""
    if not wheel_architectures(environment, framework):
        raise UnsupportedError(f"this {framework} is a CPU build, so it cannot run on a GPU")
    if gpu is None:
        raise UnavailableError("the native run was asked for on a GPU, and there is none")
    if cause := missing_kernels(environment, framework, gpu):
        raise UnsupportedError(cause)
