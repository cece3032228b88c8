"""Runs in a worker: opening a user's PyTorch model."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

import torch

from parity.errors import RefusalError, unknown
from parity.frameworks.pytorch.exporting import require_exporter
from parity.frameworks.pytorch.program import Program
from parity.frameworks.pytorch.user_module import UserModule

LIVE: dict[str, tuple[Any, Any]] = {}
"""The modules of this process that are being checked, with their example inputs, by file."""


def load(
    kind: str,
    files: list[str],
    signature: str | None,
    outputs: list[str] | None,
    exporter: str | None = None,
) -> Program | UserModule:
    """``signature`` names the function that makes the module."""
    require_exporter()
    if kind == "pt2":
        if exporter == "torchscript":
            raise RefusalError("only the dynamo exporter takes a program")
        return Program(files[0])
    if kind == "function":
        try:
            return UserModule(*_made(Path(files[0]), str(signature)), exporter)
        except ModuleNotFoundError as error:
            raise RefusalError(
                f"{sys.executable} has no module {error.name!r}; name the Python that has your "
                "model's packages with --env pytorch=PATH"
            ) from None
    if files[0] not in LIVE:
        raise RefusalError("it stood for a module of a check that has ended")
    return UserModule(*LIVE[files[0]], exporter)


def _made(path: Path, name: str) -> tuple[Any, Any]:
    """Import the file as Python would a script, but not as ``__main__``, and call the function."""
    spec = importlib.util.spec_from_file_location(f"parity_user_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = script = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    torch.manual_seed(0)  # so that every process makes the same random weights
    exec(compile(path.read_bytes(), path, "exec"), vars(script))
    functions = [key for key, value in vars(script).items() if callable(value)]
    if name not in functions:
        raise RefusalError(unknown("function", name, functions))
    made = getattr(script, name)()
    if not (isinstance(made, tuple) and len(made) == 2 and isinstance(made[0], torch.nn.Module)):
        raise RefusalError(f"{name}() should end in: return module, example_inputs")
    return made
