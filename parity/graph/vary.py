"""Variables: the sizes and attributes that are drawn."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import model_validator

from parity.documents.model import Int, Model, Positive
from parity.documents.yaml import scalar
from parity.errors import InputError

Binding = Mapping[str, Any]
"""A value for each variable."""


def _unquoted(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_unquoted(item) for item in value]
    meant = scalar(value.strip()) if isinstance(value, str) else None
    return value if meant is None or isinstance(meant, str) else meant


class Vary(Model):
    """A range of integers or a list of choices.

    It may stand for a size, an attribute or a member of one, ``values`` or ``opset``. A choice that
    gives no valid graph anywhere is refused, since it would go untested.
    """

    min: Int | None = None
    """The least value."""
    max: Int | None = None
    """The largest value, which is included."""
    step: Positive = 1
    """The distance between values."""
    choices: tuple[Any, ...] | None = None
    """The values, simplest first."""
    example: Any = None
    """The value that runs first. The default is the middle of a range, or the first choice."""

    shorthand = "choices", list | tuple

    @classmethod
    def expand(cls, data: Any) -> Any:
        data = super().expand(data)
        if isinstance(data, dict):
            return data | {key: _unquoted(data[key]) for key in {"choices", "example"} & {*data}}
        return data

    @model_validator(mode="after")
    def _check(self) -> Vary:
        ends = (self.min is not None) + (self.max is not None)
        if ends != (2 if self.choices is None else 0):
            raise InputError("give both min and max, or a list of choices")
        if self.choices is not None and self.step != 1:
            raise InputError("goes with min and max, and not with choices", ("step",))
        for key, end in (("min", self.min), ("max", self.max)):
            if end is not None and abs(end) >= 2**31:
                raise InputError(f"{key} is {end}; the limit is ±{2**31 - 1}", (key,))
        if not self.values:
            cause = "no choices" if ends == 0 else f"min {self.min} is above max {self.max}"
            raise InputError(f"the range is empty: {cause}")
        if (ends and type(self.usual) is not int) or self.usual not in self.values:
            raise InputError(f"the example {self.example!r} is not a possible value", ("example",))
        return self

    @property
    def values(self) -> Sequence[Any]:
        """Every possible value, simplest first."""
        if self.min is None or self.max is None:
            return self.choices or ()
        return range(self.min, self.max + 1, self.step)

    @property
    def usual(self) -> Any:
        """The value that always runs: the example, the first choice or the middle of the range."""
        if self.example is not None:
            return self.example
        return self.values[0 if self.choices else len(self.values) // 2]

    @property
    def ends(self) -> tuple[Any, Any]:
        """The smallest and largest value; for choices that are not numbers, first and last."""
        if self.choices and all(isinstance(choice, int) for choice in self.choices):
            return min(self.choices), max(self.choices)
        return self.values[0], self.values[-1]


def example(vary: Mapping[str, Vary]) -> Binding:
    """The binding that always runs."""
    return {name: variable.usual for name, variable in vary.items()}


def corners(vary: Mapping[str, Vary]) -> list[Binding]:
    """All smallest, all largest, then the corners at which one variable differs from the rest.

    Up to three variables that is every corner; beyond, the count grows only linearly.
    """
    picks = [[end] * len(vary) for end in (0, 1)]
    for end, odd in itertools.product((0, 1), range(len(vary))):
        picks.append([1 - end if index == odd else end for index in range(len(vary))])
    ends = {name: variable.ends for name, variable in vary.items()}
    found: list[Binding] = []
    for pick in picks:
        corner = {name: ends[name][end] for name, end in zip(vary, pick, strict=True)}
        if corner not in found:
            found.append(corner)
    return found


def substitute(value: Any, binding: Binding) -> Any:
    """Replace variable names by their values, also inside lists."""
    if isinstance(value, list | tuple):
        return [substitute(item, binding) for item in value]
    return binding.get(value, value) if isinstance(value, str) else value


def mentioned(value: Any) -> set[str]:
    """The strings in a value, any of which may be a variable's name."""
    if isinstance(value, list | tuple):
        return {name for item in value for name in mentioned(item)}
    return {value} if isinstance(value, str) else set()


def describe(binding: Binding) -> str:
    """``N=1, H=3``."""
    return ", ".join(f"{name}={value}" for name, value in binding.items())
