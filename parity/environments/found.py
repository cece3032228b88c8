"""Finding a TensorRT or a PyTorch that is installed already, as in NVIDIA's containers."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

_PROBE = """\
import importlib.util, json, sys

def has(name):
    try:
        return importlib.util.find_spec(name) is not None
    except ImportError:
        return False

names = ("numpy", "tensorrt", "tensorrt_rtx", "cuda.bindings", "torch", "torch_tensorrt")
print(json.dumps([sys.version_info[:2], [name for name in names if has(name)]]))
"""


@dataclass(frozen=True)
class Contents:
    """What an interpreter can import, of the things that are looked for."""

    python: tuple[int, ...] = ()
    modules: frozenset[str] = frozenset()


@cache
def contents(interpreter: str) -> Contents:
    """Nothing, if it does not run. No such module is imported."""
    try:
        command = [interpreter, "-E", "-c", _PROBE]
        done = subprocess.run(command, cwd=os.sep, capture_output=True, text=True, timeout=60)
        python, modules = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        return Contents()
    return Contents(tuple(python), frozenset(modules))


def installed_tensorrt(*, has_gpu: bool) -> str | None:
    """Without a GPU, only TensorRT-RTX can do anything."""
    return installed("tensorrt_rtx", *["tensorrt"] * has_gpu)


def installed(*wanted: str) -> str | None:
    """Parity's own interpreter, the one on the path or the system's, if it has such a module."""
    for interpreter in filter(None, (sys.executable, shutil.which("python3"), "/usr/bin/python3")):
        found = contents(interpreter)
        if found.python >= (3, 10) and "numpy" in found.modules and found.modules & {*wanted}:
            return interpreter
    return None
