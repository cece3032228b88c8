"""Finding where a test starts to hold, in few tries."""

from __future__ import annotations

from collections.abc import Callable

Test = Callable[[int], bool | None]
"""None where it cannot be told."""

_MOST_UNTOLD = 3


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
