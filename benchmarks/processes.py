"""A command whose descendants can be found and signalled, even once they are orphans."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def wait_until(condition: Callable[[], object], seconds: float = 300) -> bool:
    """Whether the condition came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Family:
    """Its members inherit a random mark in their environment, so no other process is touched."""

    def __init__(self, command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> None:
        self._mark = uuid.uuid4().hex
        self._log = folder / f"{self._mark}.log"
        with self._log.open("wb") as log:
            self.head = subprocess.Popen(
                command,
                cwd=folder,
                env={**env, "PARITY_FAMILY": self._mark},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self) -> str:
        """What it has printed."""
        return self._log.read_text(errors="replace")

    @property
    def ended(self) -> bool:
        """Whether the command itself has ended."""
        return self.head.poll() is not None

    def _has(self, pid: int) -> bool:
        try:
            return self._mark.encode() in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False

    def members(self) -> dict[int, str]:
        """The command line of each living member."""
        found = {}
        for pid in filter(self._has, map(int, filter(str.isdecimal, os.listdir("/proc")))):
            with contextlib.suppress(OSError):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
        return found

    def send(self, pid: int, number: int) -> bool:
        """Signal a member. False if it has gone."""
        with contextlib.suppress(ProcessLookupError):
            handle = os.pidfd_open(pid)  # so that a number which is used again is not hit
            try:
                if self._has(pid):
                    signal.pidfd_send_signal(handle, number)
                    return True
            finally:
                os.close(handle)
        return False

    def interrupt(self) -> None:
        """Do what a terminal does on Ctrl-C."""
        os.killpg(self.head.pid, signal.SIGINT)

    def orphans(self, seconds: float = 20) -> list[str]:
        """The members that are still there after this long. They are then killed."""
        wait_until(lambda: not self.members(), seconds)
        left = self.members()
        for pid in left:
            self.send(pid, signal.SIGKILL)
        self.head.wait()
        return [*left.values()]
