"""The harness's side of a long-lived worker process."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from parity.environments import wire
from parity.environments.process import ChildProcess, fate, was_killed
from parity.errors import MachineError, ParityError, SetupError, UnsupportedError
from parity.shortage import machine_fault, raise_if_short

_LOG = logging.getLogger(__name__)

_TAIL_BYTES = 4000

# After these CUDA errors every later call in the process fails.
_POISONED = re.compile(
    "CUDA_ERROR_(ILLEGAL_|MISALIGNED_ADDRESS|LAUNCH_FAILED)"
    "|an illegal (memory access|instruction) was|unspecified launch failure"
)


def with_log(reason: str, log: str) -> str:
    """A reason, and under it what the worker printed last."""
    return f"{reason}\nlast output:\n{log}" if log else reason


class WorkerError(ParityError):
    """A call into a worker raised or crashed. A kill, time-out or shortage is a MachineError."""

    def __init__(self, reason: str, log: str = "", exit_status: int | None = None) -> None:
        super().__init__(with_log(reason, log))
        self.reason, self.log, self.exit_status = reason, log, exit_status


class CrashError(WorkerError):
    """A call brought its worker down."""


class TimeLimitError(MachineError):
    """A call took too long. It may have hung, or the machine may be too busy."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(with_log(reason, log))
        self.reason, self.log = reason, log


@dataclass(eq=False)
class Worker:
    """A process that starts on first use, and is replaced after it crashes or hangs.

    It imports ``module`` before anything else, since that may set a framework's options.
    """

    name: str
    python: Path
    env: Mapping[str, str] = field(repr=False)
    timeout: float
    module: str = "parity"

    def __post_init__(self) -> None:
        self._running: tuple[ChildProcess, socket.socket, IO[bytes]] | None = None
        self._turn = threading.RLock()  # engines may be made ahead, in another thread
        self._keys = itertools.count()
        self._alive: set[int] = set()
        self._dropped: list[int] = []

    @property
    def running(self) -> bool:
        """Whether a process has been started and not stopped."""
        return self._running is not None

    def call(self, function: str, /, **arguments: Any) -> Any:
        """Call ``module:name`` in the worker and return its result."""
        self._start()
        return self._request({"function": function, "arguments": arguments})

    def create(self, factory: str, /, **arguments: Any) -> Remote:
        """Call ``module:name`` in the worker and keep the result there."""
        remote = Remote(self, next(self._keys), factory, arguments)
        remote.ensure()
        return remote

    def printed(self) -> str:
        """All that the worker wrote to its standard output and error during the latest call."""
        return _tail(self._running[2], sys.maxsize) if self._running else ""

    def flush(self) -> None:
        """Have the worker free the closed objects now, since its next request may be far off."""
        if self._dropped and self.running:
            with contextlib.suppress(WorkerError, MachineError):
                self.call("os:getpid")

    def stop(self) -> None:
        """End the process and whatever it started."""
        if self._running is None:
            return
        child, connection, log = self._running
        self._running = None
        self._alive.clear()
        child.stop()
        connection.close()
        log.close()

    def _start(self) -> None:
        if self._running and self._running[0].process.poll() is not None:
            self.stop()  # it died between calls, which is no fault of the next one
        if self._running is not None:
            return
        script = Path(__file__).with_name("serve.py")
        with contextlib.ExitStack() as undo:
            try:
                log = undo.enter_context(tempfile.TemporaryFile(buffering=0))
                ours, theirs = map(undo.enter_context, socket.socketpair())
                command: list[str | Path] = [self.python, "-u", script, f"{theirs.fileno()}"]
                command += [self.module, package_file(self.module)]
                child = ChildProcess(
                    command, stdout=log, stderr=log, env=self.env, pass_fds=[theirs.fileno()]
                )
            except OSError as error:
                raise_if_short(f"the {self.name} worker cannot start: {error}")
                raise
            theirs.close()
            undo.pop_all()
        self._running = child, ours, log
        _LOG.info("started the %s worker: %s", self.name, self.python)

    def _request(self, request: dict[str, Any]) -> Any:
        """Ask the process that was started last, which alone has the objects."""
        with self._turn:
            return self._exchange(request)

    def _exchange(self, request: dict[str, Any]) -> Any:
        if self._running is None:
            raise machine_fault(f"the {self.name} worker was stopped")
        child, connection, log = self._running
        log.truncate(log.seek(0))
        connection.settimeout(self.timeout)
        dropped, self._dropped = self._dropped, []
        called = request.get("method") or request["function"].partition(":")[2]
        during = f"during {called!r}"
        started, level = time.monotonic(), _LOG.getEffectiveLevel()
        try:
            try:
                wire.send(connection, {**request, "dropped": dropped, "log_level": level})
                reply = wire.receive(connection)
            except TimeoutError:
                cause = f"the {self.name} worker gave no answer in {self.timeout:g} s {during}"
                cause += " and was killed; it hangs, or the machine is too busy for this `timeout`"
                raise TimeLimitError(cause, _tail(log)) from None
            except (EOFError, OSError):
                raise self._death(child.process, during, log) from None
            _LOG.debug("%s: %s took %.3f s", self.name, called, time.monotonic() - started)
            self._relay(reply["log"], log)
            complaint = reply.get("error") or reply.get("refusal") or ""
            self._raise_if_short(complaint and f"the {self.name} worker, {during}: {complaint}")
            if _POISONED.search(complaint):
                raise CrashError(complaint, _tail(log))
        except BaseException:
            self.stop()  # a reply left unread would be taken for the next call's
            raise
        if "unsupported" in reply:
            raise UnsupportedError(reply["unsupported"])
        if "refusal" in reply:
            raise WorkerError(reply["refusal"])
        if "error" in reply:
            raise WorkerError(reply["error"], _tail(log))
        return reply["result"]

    def _relay(self, records: list[tuple[int, str]], log: IO[bytes]) -> None:
        """Log here what the worker logged and printed during a call."""
        for level, message in records:
            _LOG.log(min(level, logging.INFO), "%s: %s", self.name, message)
        if _LOG.isEnabledFor(logging.INFO) and (printed := _tail(log)):
            _LOG.info("%s printed: %s", self.name, printed)

    def _death(self, process: subprocess.Popen[bytes], during: str, log: IO[bytes]) -> ParityError:
        try:
            status = process.wait(10)
        except subprocess.TimeoutExpired:
            return machine_fault(f"the {self.name} worker closed its connection {during}")
        cause = f"the {self.name} worker {fate(status)} {during}"
        if was_killed(status):
            return machine_fault(cause, with_log("", _tail(log)).strip())
        crash = CrashError(cause, _tail(log), status)
        self._raise_if_short(str(crash))
        return crash

    def _raise_if_short(self, complaint: str) -> None:
        raise_if_short(complaint, Path(self.env.get("TMPDIR") or tempfile.gettempdir()))


class Remote:
    """An object that lives in a worker. It is made again if the worker has been replaced."""

    def __init__(self, worker: Worker, key: int, factory: str, arguments: dict[str, Any]) -> None:
        self.worker = worker
        self._key = key
        self._creation = {"function": factory, "object": key, "arguments": arguments}
        self._preparations: dict[str, dict[str, Any]] = {}

    @property
    def alive(self) -> bool:
        """Whether the running worker has the object."""
        return self._key in self.worker._alive

    def ensure(self) -> None:
        """Make the object, unless the running worker has it."""
        self.worker._start()
        if self._key not in self.worker._alive:
            self.worker._request(self._creation)
            for method, arguments in self._preparations.items():
                self._call(method, arguments)
            self.worker._alive.add(self._key)

    def prepare(self, method: str, /, **arguments: Any) -> None:
        """Call a method now, and again whenever the object has to be made anew."""
        self.call(method, **arguments)
        self._preparations[method] = arguments

    def call(self, method: str, /, **arguments: Any) -> Any:
        """Call one of the object's methods."""
        self.ensure()
        return self._call(method, arguments)

    def _call(self, method: str, arguments: dict[str, Any]) -> Any:
        return self.worker._request({"object": self._key, "method": method, "arguments": arguments})

    def close(self) -> None:
        """Let the worker free the object, which it does at its next request."""
        if self._key in self.worker._alive:
            self.worker._alive.remove(self._key)
            self.worker._dropped.append(self._key)


def package_file(module: str) -> str:
    """The file that starts the module's top-level package. A worker loads it from there."""
    spec = importlib.util.find_spec(module.partition(".")[0])
    if spec is None or spec.origin is None:
        raise SetupError(f"the module {module} is in no installed package")
    return spec.origin


def _tail(log: IO[bytes], size: int = _TAIL_BYTES) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - size, 0))
    return log.read().decode(errors="replace").strip()
