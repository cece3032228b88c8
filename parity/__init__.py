"""Tells you whether a model still computes the same numbers on TensorRT, and who broke them.

Names are imported on first use. This keeps the pytest plugin cheap, and lets workers, which have
none of the harness's dependencies, import the package.

PYTEST_DONT_REWRITE: the ``parity`` command has imported this package before pytest starts.
"""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parity.api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    public = name == "__all__" or (name.isidentifier() and not name.startswith("_"))
    if public and importlib.util.find_spec(f"parity.{name}") is None:  # not a submodule
        api = importlib.import_module("parity.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'parity' has no attribute {name!r}")
