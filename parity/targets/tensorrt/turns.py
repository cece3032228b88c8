"""Runs in a worker: the builders on one GPU take turns to time kernels.

Timing a kernel takes several round trips to the GPU, and each waits out the time slice of every
other busy process. So builders that time at once are slower than one after another. Much of a
build is compiling on the CPU, though, which needs no turn. Only the builder's log tells the two
apart.

Threads of one process would share the GPU better, but TensorRT 8.5 compiles only one kernel at a
time in each process, whatever its ``max_threads``.
"""

from __future__ import annotations

import fcntl
import os
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# A runner is a family of kernels. The log names each as it is tried on a layer.
_BEGINS = re.compile(r"-+ Timing Runner: .*\((\w+)[^(]*$", re.DOTALL)
_ENDS = re.compile(r"Fastest Tactic|[Nn]o valid tactics")
_ALL_CHOSEN = "Formats and tactics selection completed"
_COMPILING = ("PointWise", "FusedConvAct", "Myelin", "CaskJit")

_LEASE = struct.Struct("8sd")  # whose turn it is, and until when
# Seconds without a message, after which a builder loses its turn.
_WHILE_COMPILING = 0.03  # such a runner often has no kernel to offer, and is over at once
_OTHERWISE = 0.5
_LONGEST_TURN = 2.0
# A large model needs hundreds of turns, and would time out if each came after every small build's.
# So a build that has had this many waits in a second line. Only the first of each competes.
_MANY_TURNS = 10


class _Turn:
    """A lease that each message renews. So a builder that compiles, hangs or dies loses it."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor
        self._turns = 0
        self._name = os.urandom(8)
        self._since = 0.0
        self._compiling = False

    def hear(self, message: str) -> None:
        """Return once the builder that logged this may go on."""
        if begun := _BEGINS.match(message):
            self._compiling = begun[1].startswith(_COMPILING)
            goes_on = self._held and time.monotonic() < self._since + _LONGEST_TURN
            if not (self._compiling or goes_on):
                self._queue()
        elif _ENDS.search(message):
            self._compiling = False
        elif message.startswith(_ALL_CHOSEN):
            self._compiling = True
        if self._held:
            self._hold(_WHILE_COMPILING if self._compiling else _OTHERWISE)

    def end(self) -> None:
        """Let the next one in."""
        if self._held:
            self._hold(0.0)

    def _queue(self) -> None:
        self.end()
        suffix = ".short" if self._turns < _MANY_TURNS else ".long"
        with self._path.with_suffix(suffix).open("a") as line:
            fcntl.flock(line, fcntl.LOCK_EX)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)  # only the next builder watches the lease
            while time.monotonic() < self._lease()[1]:
                time.sleep(0.001)
            self._hold(_OTHERWISE)
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self._since = time.monotonic()
        self._turns += 1

    @property
    def _held(self) -> bool:
        return self._lease()[0] == self._name

    def _lease(self) -> tuple[bytes, float]:
        return _LEASE.unpack(os.pread(self._descriptor, _LEASE.size, 0).ljust(_LEASE.size, b"\0"))

    def _hold(self, seconds: float) -> None:
        os.pwrite(self._descriptor, _LEASE.pack(self._name, time.monotonic() + seconds), 0)


@contextmanager
def taking_turns(path: Path, listeners: list[Callable[[str], None]]) -> Iterator[None]:
    """Meanwhile a builder that logs to these ``listeners`` takes turns with the file's users."""
    path.touch()
    with path.open("r+b") as file:
        turn = _Turn(path, file.fileno())
        listeners.append(turn.hear)
        try:
            yield
        finally:
            listeners.remove(turn.hear)
            turn.end()
