"""``parity faults``."""

from __future__ import annotations


def faults() -> None:
    """Print the upstream faults that stand in current releases, as Markdown."""
    from parity.case.known import listed_faults
    from parity.reports.faults import faults_page

    print(faults_page(listed_faults()), end="")
