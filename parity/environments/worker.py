"""The harness's side of a long-lived worker process."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from parity.environments import wire
from parity.errors import ParityError, UnsupportedError

_TAIL_BYTES = 4000


class WorkerError(ParityError):
    """A call into a worker raised, crashed or timed out."""


class Worker:
    """A process that starts on first use, and is replaced after it crashes or hangs."""

    def __init__(self, name: str, python: Path, env: Mapping[str, str], *, timeout: float) -> None:
        self.name = name
        self.timeout = timeout
        self.python = python
        self.env = env
        self._running: tuple[subprocess.Popen[bytes], socket.socket, IO[bytes]] | None = None
        self._keys = itertools.count()
        self._alive: set[int] = set()
        self._dropped: list[int] = []

    @property
    def running(self) -> bool:
        """Whether a process has been started and not stopped."""
        return self._running is not None

    def call(self, function: str, /, **arguments: Any) -> Any:
        """Call ``module:name`` in the worker and return its result."""
        return self._request({"function": function, "arguments": arguments})

    def create(self, factory: str, /, **arguments: Any) -> Remote:
        """Call ``module:name`` in the worker and keep the result there."""
        remote = Remote(self, next(self._keys), factory, arguments)
        remote.ensure()
        return remote

    def flush(self) -> None:
        """Have the worker free the closed objects now, since its next request may be far off."""
        if self._dropped and self.running:
            with contextlib.suppress(WorkerError):
                self.call("os:getpid")

    def stop(self) -> None:
        """End the process and whatever it started."""
        if self._running is None:
            return
        process, connection, log = self._running
        self._running = None
        self._alive.clear()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        connection.close()
        log.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket, IO[bytes]]:
        if self._running and self._running[0].poll() is not None:
            self.stop()  # it died between calls, which is no fault of the next one
        if self._running is None:
            ours, theirs = socket.socketpair()
            log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            with theirs:
                process = subprocess.Popen(
                    [
                        self.python,
                        "-u",
                        Path(__file__).with_name("serve.py"),
                        f"{theirs.fileno()}",
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self.env,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self._running = process, ours, log
        return self._running

    def _request(self, request: dict[str, Any]) -> Any:
        process, connection, log = self._start()
        log.truncate(log.seek(0))
        connection.settimeout(self.timeout)
        dropped, self._dropped = self._dropped, []
        try:
            wire.send(connection, {**request, "dropped": dropped})
            reply = wire.receive(connection)
        except (EOFError, OSError) as error:
            if isinstance(error, TimeoutError):
                fate = f"gave no answer in {self.timeout:g} s and was killed"
            else:
                fate = _fate(process)
            message = _with_output(f"the {self.name} worker {fate}", log)
            self.stop()
            raise WorkerError(message) from None
        except BaseException:
            self.stop()  # a reply left unread would be taken for the next call's
            raise
        if "unsupported" in reply:
            raise UnsupportedError(reply["unsupported"])
        if "refusal" in reply:
            raise WorkerError(reply["refusal"])
        if "error" in reply:
            raise WorkerError(_with_output(reply["error"], log))
        return reply["result"]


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
            self.worker._alive.add(self._key)
            for method, arguments in self._preparations.items():
                self.call(method, **arguments)

    def prepare(self, method: str, /, **arguments: Any) -> None:
        """Call a method now, and again whenever the object has to be made anew."""
        self.call(method, **arguments)
        self._preparations[method] = arguments

    def call(self, method: str, /, **arguments: Any) -> Any:
        """Call one of the object's methods."""
        self.ensure()
        return self.worker._request({"object": self._key, "method": method, "arguments": arguments})

    def close(self) -> None:
        """Let the worker free the object, which it does at its next request."""
        if self._key in self.worker._alive:
            self.worker._alive.remove(self._key)
            self.worker._dropped.append(self._key)


def _fate(process: subprocess.Popen[bytes]) -> str:
    try:
        status = process.wait(10)
    except subprocess.TimeoutExpired:
        return "closed its connection"
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    hint = " (out of memory?)" if -status == signal.SIGKILL else ""
    return f"was killed by {names.get(-status, f'signal {-status}')}{hint}"


def _with_output(message: str, log: IO[bytes]) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    output = log.read().decode(errors="replace").strip()
    return f"{message}\nlast output:\n{output}" if output else message
