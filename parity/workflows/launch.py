"""Running pytest in a process of its own, and reading its record."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from parity.environments.process import die_with_parent
from parity.errors import InputError
from parity.reports.record import Record, load_record
from parity.results.retry import Retry


def run_suite(
    record: Path, arguments: Sequence[str], *, retry: Retry | None = None, log: Path | None = None
) -> Record:
    """Run the cases that ``arguments`` name, or else the shipped ones.

    The output goes to ``log`` if that is given. Raises InputError if nothing could be checked.
    """
    record.parent.mkdir(parents=True, exist_ok=True)
    record.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "--parity-suite", *arguments]
    command.append(f"--parity-json={record}")
    draws = record.with_suffix(".retry")
    try:
        if retry is not None:
            retry.save(draws)
            command.append(f"--parity-retry={draws}")
        with log.open("w") if log else nullcontext() as output:
            status = subprocess.run(command, stdout=output, preexec_fn=die_with_parent).returncode
    finally:
        draws.unlink(missing_ok=True)
    found = load_record(record) if record.exists() else None
    if found is None or not (found.results or found.problems):
        record.unlink(missing_ok=True)
        where = f"; see {log}" if log else ""
        raise InputError(f"pytest checked nothing, and exited with status {status}{where}")
    return found
