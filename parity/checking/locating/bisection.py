"""Finding where a test starts to hold, in few tries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

Test = Callable[[int], bool | None]
"""None where it cannot be told."""

_MOST_UNTOLD = 3
_Part = TypeVar("_Part")


def bisect(low: int, high: int, holds: Test) -> tuple[int, int]:
    """Close in on a change from not holding, at ``low``, to holding, at ``high``.

    The two that are returned are neighbours, unless too many places between could not be told.
    """
    untold: set[int] = set()
    while between := [place for place in range(low + 1, high) if place not in untold]:
        if high - low - 1 - len(between) >= _MOST_UNTOLD:
            break
        place = between[(len(between) - 1) // 2]
        found = holds(place)
        if found is None:
            untold.add(place)
        else:
            low, high = (low, place) if found else (place, high)
    return low, high


def gallop(limit: int, holds: Test) -> int | None:
    """The least place from 1 to ``limit`` found to hold. It is quickest if that is small."""
    low, place = 0, 1
    while place <= limit:
        found = holds(place)
        if found:
            return bisect(low, place, holds)[1]
        if place == limit:
            break
        low, place = (low if found is None else place), min(2 * place, limit)
    return None


def fewest(
    ranked: Sequence[_Part], enough: Callable[[list[_Part]], bool], go_on: Callable[[], bool]
) -> list[_Part] | None:
    """The fewest first parts that are enough, without those among them that are not needed.

    Parts are dropped for as long as ``go_on`` holds.
    """
    size = gallop(len(ranked), lambda size: enough([*ranked[:size]]))
    if size is None:
        return None
    needed, rest = [ranked[size - 1]], [*ranked[: size - 1]]
    while rest and go_on():
        dropped = gallop(len(rest), lambda n: not enough([*needed, *rest[: len(rest) - n]]))
        if dropped is None:
            return needed
        needed.append(rest[-dropped])
        del rest[-dropped:]
    return [*needed, *rest]
