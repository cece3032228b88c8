"""What a result that was judged block by block is worth, as plain text."""

from __future__ import annotations

import statistics

from parity.reports.text import count
from parity.results.result import Result


def share(value: float) -> str:
    """A relative error as a percentage with two digits, such as ``0.25%``."""
    return f"{float(f'{100 * value:.2g}'):g}%"


def block_lines(result: Result) -> list[str]:
    """Which engine the blocks came from, and the smallest fault that would have failed."""
    if (blocks := result.blocks) is None:
        return []
    lines = [f"only the outputs could be judged, since {blocks.unseen}"] * bool(blocks.unseen)
    allowed = [block.allowed for block in blocks.judged if block.allowed]
    if allowed and not result.failed:
        lines.append(
            f"each of {count(len(blocks.judged), 'block')} is right; a fault fails if it moves a "
            f"typical block's output by {share(statistics.median(allowed))}, or any block's by "
            f"{share(max(allowed))} (relative L2)"
        )
    if blocks.identical:
        lines.append("with its blocks exposed, the engine gives the same outputs bit for bit")
    elif blocks.identical is not None:
        lines.append(
            "with its blocks exposed, the engine rounds differently, so a fault that only the "
            "plain engine has can be seen only at the outputs"
        )
    return lines
