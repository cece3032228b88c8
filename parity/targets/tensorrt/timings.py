"""Runs in a worker: TensorRT's timing cache, in a file that processes share.

Timing kernels is most of a build, and gets slower when several processes do it on one GPU.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_MOST_BYTES = 256 << 20  # from release 10 on, it holds compiled code too


def _read(config: Any, path: Path) -> Any:
    """The file's timings. One that is missing, damaged or too large counts as empty."""
    usable = path.exists() and path.stat().st_size < _MOST_BYTES
    stored = config.create_timing_cache(path.read_bytes()) if usable else None
    return config.create_timing_cache(b"") if stored is None else stored


@contextmanager
def shared_timings(config: Any, path: Path) -> Iterator[None]:
    """Build with the stored timings, and add the new ones to them afterwards."""
    timings = _read(config, path)
    if not config.set_timing_cache(timings, False):
        timings = config.create_timing_cache(b"")
        config.set_timing_cache(timings, False)
    yield
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        merged = config.get_timing_cache()
        merged.combine(_read(config, path), False)
        draft = path.with_suffix(".draft")
        draft.write_bytes(memoryview(merged.serialize()))
        os.replace(draft, path)
