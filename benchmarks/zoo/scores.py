"""The zoo's tables."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.zoo.measure import Row
from benchmarks.zoo.models import MODELS


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})" if hits else "none run"


def read_rows(files: Sequence[Path]) -> list[Row]:
    """What ``measure`` has written."""
    return [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]


def score(files: list[Path]) -> None:
    """Print a table for each runtime, half and precision, and what parity got wrong."""
    groups: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in read_rows(files):
        groups[row["runtime"], MODELS[row["case"]].half, row["precision"]].append(row)
    for key, rows in sorted(groups.items()):
        ran = [row for row in rows if "alarms" in row]
        faulty, honest = ([r for r in ran if bool(r["fault"]) == side] for side in (True, False))
        print(f"\n## {', '.join(key)}\n\n| Rule | Caught | False alarms |\n|---|---|---|")
        for rule in ran[0]["alarms"] if ran else ():
            cells = (_share([row["alarms"][rule] for row in side]) for side in (faulty, honest))
            print(f"| {rule} | {' | '.join(cells)} |")
        caught = [row["right_block"] for row in faulty if row["alarms"]["parity"]]
        same = [row["blocks"]["identical"] for row in honest if row["blocks"]]
        print(f"\nThe right block is named for {_share(caught)}.")
        print(f"With blocks exposed, the outputs are bit-equal for {_share(same)}.")
        print(f"Honest inputs: {dict(Counter(row['case'] for row in honest))}")
        left_out = Counter(f"{r['case']}: {r['left_out']}" for r in rows if "left_out" in r)
        print(f"Left out: {dict(left_out)}")
        for row in faulty:
            if not row["alarms"]["parity"]:
                print(f"- missed in {row['case']}: {row['fault']}, {row['depth']}")
        for row in honest:
            if row["alarms"]["parity"]:
                print(f"- alarm on {row['case']}, input {row['input']}: {row['cause']!r:.500}")
