"""The sizes of an input as they are written: a number, a variable, or a sum such as past+seq."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

Size = int | str


def terms(size: Size) -> list[Size]:
    """The numbers and names that a size adds up."""
    words = map(str.strip, str(size).split("+"))
    return [int(word) if word.isdecimal() else word for word in words]


def names_in(shape: Iterable[Size]) -> list[str]:
    """The variables that a shape uses."""
    return [term for size in shape for term in terms(size) if isinstance(term, str)]


def added(sizes: Iterable[Size]) -> Size:
    """The sum as it is written, with its numbers gathered at the end."""
    found = [term for size in sizes for term in terms(size)]
    names = [term for term in found if isinstance(term, str)]
    number = sum(term for term in found if isinstance(term, int))
    return "+".join([*names, str(number)] if number else names) if names else number


def size_at(size: Size, binding: Mapping[str, Any]) -> Any:
    """Its value. That of a lone variable is whatever the binding holds."""
    values = [binding.get(term, term) if isinstance(term, str) else term for term in terms(size)]
    if len(values) == 1:
        return values[0]
    return sum(values) if all(type(value) is int for value in values) else size
