"""The page of shipped faults."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby

from parity.case.known import Fault, FaultKind

_INTRODUCTION = """\
# The faults that stand in current releases

`parity faults` writes this page from [the data](../parity/checking/known_faults) by which the suite
expects each fault; [Known faults](known-faults.md) says how to add one. The versions are those in
which a fault was seen, and older ones may have it too. A *script* shows the fault without parity,
and a *case* is its smallest graph. A fault that is *not excused* fails any item that meets it.

Faults of TensorRT-RTX that need a GPU were seen on Hopper, which is outside its support matrix.
"""

_KINDS: Mapping[FaultKind | None, str] = {
    "wrong": "wrong result",
    "error": "crash or error",
    "fallback": "precision fallback",
    "lack": "stated lack",
    None: "",
}


def faults_page(faults: Iterable[Fault]) -> str:
    """Markdown with a table for each project, in which the gravest faults come first."""
    ordered = sorted(faults, key=lambda f: (_project(f).lower(), list(_KINDS).index(f.kind), f.id))
    parts = [_INTRODUCTION]
    for project, own in groupby(ordered, _project):
        rows = ["| Fault | Kind | Versions | What happens | See |", "|---|---|---|---|---|"]
        parts.append("\n".join([f"## {project}", "", *rows, *map(_row, own), ""]))
    return "\n".join(parts)


def _project(fault: Fault) -> str:
    return fault.project or "Others"


def _row(fault: Fault) -> str:
    links = [f"[report]({fault.link})"] if fault.link else []
    if fault.example:
        links += [
            f"[script](faults/{fault.id}.py)",
            f"[case](../cases/faults/{fault.example}.parity.yaml)",
        ]
    cells = (
        f"`{fault.id}`",
        _KINDS[fault.kind] + ("" if fault.bound else ", not excused"),
        ", ".join(f"`{text}`" for text in fault.versions),
        fault.reason.replace("|", r"\|"),
        ", ".join(links),
    )
    return f"| {' | '.join(cells)} |"
