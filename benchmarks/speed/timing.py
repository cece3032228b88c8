"""Timing commands, and saying how a ratio stands to its target."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.steps import read_steps, shares
from parity.environments.provision import cache_folder
from parity.reports.record import Record, load_record


@dataclass(frozen=True)
class Row:
    """One figure, and the bound that it should keep."""

    title: str
    value: float
    basis: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        bound = ""
        if self.at_least is not None:
            met = "met" if self.value >= self.at_least else "MISSED"
            bound = f" (at least {self.at_least:g}: {met})"
        if self.at_most is not None:
            met = "met" if self.value <= self.at_most else "MISSED"
            bound = f" (at most {self.at_most:g}: {met})"
        return f"{self.title}: {self.value:.3g}{bound}; {self.basis}"


def timed(
    command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None
) -> float:
    """The seconds that a command takes. One that fails has measured nothing, and ends the run."""
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return time.monotonic() - started


def cold_cache(folder: Path) -> dict[str, str]:
    """Variables under which the environments are made, and nothing else is stored."""
    cache = Path(tempfile.mkdtemp(prefix="cache-", dir=folder))
    (cache / "envs").symlink_to(cache_folder() / "envs")
    return {**os.environ, "PARITY_CACHE": str(cache), "CUDA_CACHE_PATH": str(cache / "cuda")}


def parity_run(
    title: str, arguments: Sequence[str], folder: Path, env: Mapping[str, str]
) -> tuple[float, Record]:
    """Time ``parity run``, which has to pass, and print where its processes' time went."""
    steps = Path(tempfile.mkdtemp(prefix="steps-", dir=folder))
    path = folder / f"{title}.json"
    command = [sys.executable, "-m", "parity", "run", "-q", "-pbenchmarks.speed.steps"]
    root = Path(__file__).parents[2]
    env = {**env, "STEPS": str(steps), "PYTHONPATH": str(root)}
    seconds = timed([*command, f"--json={path}", *arguments], folder, env)
    record, spent = load_record(path), read_steps(steps)
    print(f"  {title}: {seconds:.1f} s; of {sum(spent.values()):.0f} s in items, {shares(spent)}")
    return seconds, record
