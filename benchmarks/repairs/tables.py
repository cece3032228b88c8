"""The tables, in Markdown, from the lines that ``measure`` has written."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]
FORMS = ("widest", "plain", "autocast", "parity")


def _table(head: str, lines: Iterable[Sequence[object]]) -> None:
    if cells := [" | ".join("" if cell is None else str(cell) for cell in own) for own in lines]:
        rule = "|---" * (head.count("|") + 1)
        print("", f"| {head} |", f"{rule}|", *(f"| {line} |" for line in cells), sep="\n")


def _verdict(row: Row) -> str:
    return str(row.get("verdict") or row.get("checked failed", "").partition("\n")[0])


def _form(row: Row) -> str:
    return str(
        {"autocast": "AutoCast", "parity": "parity"}.get(row["form"], row.get("precision", ""))
    )


def _error(row: Row) -> str | None:
    error = row.get("error")
    return None if error is None else f"{error:.2g}" if error < 1e30 else "not finite"


def _latency(row: Row) -> str | None:
    own = row.get("latency")
    spread = own and f"{own['median']:.3g} ({own['low']:.3g} to {own['high']:.3g})"
    return own and spread + ", shared" * own["shared"]


def _changes(row: Row) -> str:
    if row.get("changes") is None:
        return "none helps" * ("changes" in row)
    counts: Counter[str] = Counter()
    for action, nodes in row["changes"]:
        counts[action] += nodes
    return "; ".join(f"{nodes} {action}" for action, nodes in counts.items()) or "none"


def tables(out: Path) -> None:
    """Print the tables of a run, which may have been cut short."""
    merged: dict[tuple[str, str, str], Row] = {}
    for line in map(json.loads, out.read_text().splitlines()):
        key = line["part"], line["model"], line["form"]
        again = "checked in" in line or "checked failed" in line  # by a later run
        merged[key] = line if again else merged.get(key, {}) | line
    rows = sorted(merged.values(), key=lambda row: (row["model"], FORMS.index(row["form"])))
    models, faults, int8 = (
        [row for row in rows if row["part"] == part] for part in ("models", "faults", "int8")
    )
    _table(
        "Model | Form | Verdict | Relative L2 error | Nodes in fp32 | Latency, ms | Repair, s",
        (
            (r["model"], _form(r), _verdict(r), _error(r), nodes, _latency(r), r.get("seconds"))
            for r in models
            for nodes in [f"{r['fp32']} of {r['nodes']}" if "nodes" in r else None]
        ),
    )
    given = {row["model"]: _verdict(row) for row in faults if row["form"] == "plain"}
    _table(
        "Fault | As given | Repaired | Nodes changed | Checks | Repair, s",
        (
            (name, given.get(name), _verdict(r), _changes(r), r.get("checks"), r.get("seconds"))
            for r in faults
            for name in [r["model"]] * (r["form"] == "parity")
        ),
    )
    _table(
        "Form | Verdict | Agreement | Nodes changed | Latency, ms | Checks | Repair, s",
        (
            (
                _form(r),
                _verdict(r),
                top,
                _changes(r),
                _latency(r),
                r.get("checks"),
                r.get("seconds"),
            )
            for r in int8
            for top in ["; ".join(r.get("scores", ()))]
        ),
    )
    print("", *sorted({row["runtime"] for row in rows if row.get("runtime")}), sep="\n")
    for row in rows:
        for step in ("checked failed", "timed failed"):
            if step in row:
                print(f"{row['model']}, {row['form']}: {step}: {row[step]}")
