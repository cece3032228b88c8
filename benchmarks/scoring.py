"""Turning the detection benchmark's verdicts into Markdown tables."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any


def _share(rows: list[dict[str, Any]], rule: str) -> str:
    return f"{sum(row['alarms'][rule] for row in rows) / len(rows):.1%}" if rows else "-"


def score(files: list[Path], without: list[str] | None = None) -> None:
    """Print each rule's share of faults caught and of false alarms, and what parity missed.

    --without CASE:PRECISION leaves out a case whose clean engine has a real fault, since an alarm
    there shows nothing about a planted one.
    """
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path in files:
        for row in json.loads(path.read_text()):
            if f"{row['case'].partition('.')[0]}:{row['precision']}" not in (without or ()):
                groups[f"{row['precision']}, {row['runtime']}"].append(row)
    for title, rows in groups.items():
        judged = [row for row in rows if "alarms" in row]
        faulty = [row for row in judged if row["fault"]]
        clean = [row for row in judged if not row["fault"]]
        kinds = len({row["fault"] for row in faulty})
        print(
            f"\n## {title}\n\n{len(faulty)} faulty runs of {kinds} kinds, {len(clean)} clean runs."
        )
        for why, number in Counter(row["left_out"] for row in rows if "left_out" in row).items():
            print(f"Left out, {why}: {number}.")
        print("\n| Rule | Faults caught | False alarms |\n|---|---|---|")
        for rule in judged[0]["alarms"] if judged else ():
            print(f"| {rule} | {_share(faulty, rule)} | {_share(clean, rule)} |")
        missed = Counter(row["fault"] for row in faulty if not row["alarms"]["parity"])
        print(
            "\nMissed by parity:",
            ", ".join(f"{k} ({n})" for k, n in missed.most_common()) or "none",
        )
