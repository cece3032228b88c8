"""``parity ops``."""

from __future__ import annotations


def ops() -> None:
    """Print the ops, their attributes and the frameworks that have them, as Markdown."""
    from parity.checking.checker import Checker
    from parity.reports.ops import ops_page

    with Checker() as checker:
        print(ops_page(checker), end="")
