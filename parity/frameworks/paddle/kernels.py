"""Runs in a worker: the dtypes for which Paddle has no kernel."""

from __future__ import annotations

from typing import Any

from parity.errors import UnsupportedError
from parity.frameworks.lowering import Lowering


def lacking(name: str, dtypes: tuple[str, ...], lowering: Lowering) -> Lowering:
    """The lowering, which refuses inputs of these dtypes."""

    def checked(n: Any, *inputs: Any) -> Any:
        for dtype in dtypes:
            if dtype in n.dtypes:
                raise UnsupportedError(f"Paddle's {name} takes no {dtype}")
        return lowering(n, *inputs)

    return checked
