"""Deciding whether a script's run shows the very fault that was found."""

from __future__ import annotations

import re

from parity.environments.process import fate
from parity.reproducing.fault import Fault
from parity.reproducing.running import Run

_STRUCTURAL = ("missing", "shape", "dtype")
_NEVER = ("ImportError", "ModuleNotFoundError")


def shows(run: Run, fault: Fault, step: str, label: str | None) -> bool:
    """An error has to come in ``step``, and a mismatch in the output that is called ``label``."""
    if fault.mismatch:
        kind = fault.mismatch.kind if fault.mismatch.kind in _STRUCTURAL else "values"
        return run.status == 1 and f"MISMATCH in {label}, {kind}: " in run.output
    _, found, last = run.output.rpartition("Step: ")
    if not found or not last.startswith(f"{step}\n") or "OK: the fault" in last:
        return False
    if not all(_words(line) in _words(last) for line in fault.logged.splitlines()):
        return False
    raised = last.partition("FAILED: ")[2]
    if fault.fatal:
        return not raised and "MISMATCH in " not in last and run.status == fault.cause.exit_status
    if run.status != 1 or not raised or raised.startswith(_NEVER):
        return False
    lines = [line for line in fault.complaint.splitlines() if _words(line).strip()]
    if not lines:
        return False
    # The kind of error has to lead; TensorRT logs the details before the script raises.
    head, *details = lines[0].split(": ")
    leads = (_words(text).startswith(_words(head)) for text in (raised, raised.partition(": ")[2]))
    details += lines[1:][-1:]
    return any(leads) and all(_words(detail) in _words(last) for detail in details)


def ending(status: int | None) -> str:
    """How a process ended, in words. It has no status if it ran out of time."""
    return "gave no answer" if status is None else fate(status)


def _words(text: str) -> str:
    """Without numbers, paths and generated names, which differ from one process to the next."""
    tokens = re.findall(r"[\w/]+", re.sub(r"\x1b\[[0-9;]*m|\S*/\S*", " ", text))
    return " " + "".join(f"{t} " for t in tokens if t.isalpha() or re.fullmatch(r"[A-Z_]+", t))
