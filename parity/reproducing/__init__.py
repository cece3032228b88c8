"""Turning a failing item into files that an upstream maintainer can use without parity."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parity.reproducing.casefile import case_text
    from parity.reproducing.writing import Reproducer, write_reproducer

__all__ = ["Reproducer", "case_text", "write_reproducer"]


def __getattr__(name: str) -> Any:
    """Import on first use, since workers load ``recording`` through this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "casefile" if name == "case_text" else "writing"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
