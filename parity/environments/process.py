"""Child processes that cannot outlive this one, however it ends."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1

_GUARD = "trap '' HUP INT TERM; read line; kill -s KILL 0"

_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGXFSZ")


class ChildProcess:
    """A process in a group of its own, which ends with ``stop`` or when this process does.

    The group's leader is a shell that waits on a pipe from here, and kills the group when that
    closes. Unlike the kernel's parent-death signal, this reaches grandchildren.
    """

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.process: subprocess.Popen[Any] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, process_group=self._guard.pid, **options
            )
        except BaseException:
            self._end_group()
            raise

    def stop(self) -> None:
        """Kill the process and whatever it started."""
        self._end_group()
        self.process.kill()  # it may have left the group
        self.process.wait()

    def _end_group(self) -> None:
        with self._guard, contextlib.suppress(ProcessLookupError):
            os.killpg(self._guard.pid, signal.SIGKILL)


def die_with_parent() -> None:
    """Have the kernel kill this process when the thread that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def fate(status: int) -> str:
    """How a process with this return code ended."""
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    hint = " (out of memory?)" if -status == signal.SIGKILL else ""
    return f"was killed by {names.get(-status, f'signal {-status}')}{hint}"


def was_killed(status: int) -> bool:
    """Whether this return code tells of a signal that a process does not bring on itself."""
    return any(-status == signal.Signals[name] for name in _FROM_OUTSIDE)
