"""Giving a saved model's drawn inputs values that are like real ones."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from parity.case.schema import Case
from parity.graph.inputs import Input
from parity.graph.sizes import Size, added, size_at
from parity.models.axes import Declared


def with_values(
    case: Case, declared: Mapping[str, Declared], tables: Mapping[str, int], limit: int
) -> Case:
    """``tables`` has the size of the table in which an input picks rows, where that is known.

    ``limit`` bounds the wide integers whose use is not known.
    """
    inputs, past = dict(case.inputs), _cached_steps(case, declared)
    for name, entry in case.inputs.items():
        if entry.has_source:
            continue
        end = added([past, *entry.shape[-1:]])
        largest = size_at(end, {key: variable.ends[1] for key, variable in case.vary.items()})
        if _is_position(name, entry) and largest <= tables.get(name, largest):
            values: dict[str, Any] = {"counts_from": past}
        elif name in tables:
            values = {"values": "indices", "uniform": (0, tables[name])}
        else:
            values = _by_name(name.lower(), entry, limit)
        inputs[name] = Input(**entry.model_dump(exclude_unset=True) | values)
    return case.changed(inputs=inputs)


def _cached_steps(case: Case, declared: Mapping[str, Declared]) -> Size:
    for name, entry in declared.items():
        for axis, own in entry.axes.items():
            if own == entry.cache_axis:
                return case.inputs[name].shape[axis]
    return 0


def _is_position(name: str, entry: Input) -> bool:
    return entry.dtype in ("int32", "int64") and bool(re.search(r"position|pos_id", name, re.I))


def _by_name(name: str, entry: Input, limit: int) -> dict[str, Any]:
    if re.search("mask(?!ed)", name) and entry.shape:
        return {"values": "padding"}
    if "float" in entry.dtype or entry.dtype == "bool":
        return {}
    if re.search("mask|type|segment", name):
        return {"uniform": (0, 2)}
    return {"uniform": (0, limit)} if entry.dtype in ("int16", "int32", "int64") else {}
