"""Letting a PyTorch module of this process be checked as a saved model is."""

from __future__ import annotations

import importlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from parity.environments.scratch import lasting_folder
from parity.errors import InputError, RefusalError

_PACKAGE = "parity.frameworks.pytorch"  # imported only where the user has imported PyTorch


@contextmanager
def as_file(model: Any, inputs: Any, *, shaped: bool) -> Iterator[tuple[str, str, Any]]:
    """A path that stands for the model, its name in reports, and the inputs to read.

    A module's inputs come with it. They are read as data too if they are to be ``shaped``.
    """
    if isinstance(model, str | os.PathLike):
        yield os.fspath(model), os.fspath(model), inputs
        return
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise InputError(
            f"the model should be a path or a PyTorch module, not {type(model).__name__}"
        )
    try:
        batches = importlib.import_module(f"{_PACKAGE}.user_module").batches(model, inputs)
    except RefusalError:
        raise InputError(
            "a module needs inputs: a tensor, a tuple, or keywords in a mapping"
        ) from None
    path = lasting_folder() / f"{type(model).__name__}.live-module"
    path.write_text(uuid.uuid4().hex)  # so that no export of another check is taken for this one
    live = importlib.import_module(f"{_PACKAGE}.saved").LIVE
    live[str(path)] = model, inputs
    try:
        yield str(path), type(model).__name__, batches if shaped else None
    finally:
        del live[str(path)]
