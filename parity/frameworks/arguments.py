"""Runs in a worker: writing a framework's arguments as its users do."""

from __future__ import annotations

from typing import Any


def changed(**arguments: tuple[Any, Any]) -> dict[str, Any]:
    """Of pairs of a value and the framework's default, the values that are not the default.

    An exporter may assume another default than its framework, which shows only if it is unset.
    """
    return {name: value for name, (value, default) in arguments.items() if value != default}


def subscript(n: Any) -> tuple[Any, ...]:
    """A slice node as what stands between brackets. A negative axis counts from an ellipsis."""
    part = slice(n.start, n.stop, None if n.step == 1 else n.step)
    if n.axis < 0:
        return (..., part, *[slice(None)] * (-n.axis - 1))
    return (*[slice(None)] * n.axis, part)
