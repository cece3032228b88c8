"""Runs in a worker: leaving MXNet's defaults unset, since a symbol records what it is given."""

from __future__ import annotations

from typing import Any


def unless_default(**arguments: tuple[Any, Any]) -> dict[str, Any]:
    """Of arguments that are each given as (value, default), the values that differ."""
    return {key: value for key, (value, default) in arguments.items() if value != default}
