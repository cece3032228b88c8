"""Keeping users' text inert, and laying out plain tables."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Control characters but newline and tab, and the marks that reverse the direction of text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text with anything that a terminal would act on spelled out, such as ``\\x1b``."""
    return _ACTIVE.sub(lambda found: ascii(found.group())[1:-1], text)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the cells in columns."""
    cells = [[inert(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def count(number: int, noun: str) -> str:
    """``1 item``, ``2 items``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fence(text: str, least: int) -> str:
    """At least so many backticks, and enough that none in the text ends Markdown's code."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def error_size(value: float) -> str:
    """Three digits, or ``inf`` for what a record holds in the place of infinity."""
    return f"{value:.3g}" if value < 1e300 else "inf"
