"""A worker's main loop. It is run as a script, by whichever Python the environment has."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import importlib.util
import logging
import os
import select
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

_IDLE_SECONDS = 1.0


def _import_alone(name: str, file: Path | str) -> None:
    """Import a package without its parent folder, which may hold the harness's own NumPy."""
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


class _Records(logging.Handler):
    """Holds what is logged during a call, which goes back with the reply."""

    def __init__(self) -> None:
        super().__init__()
        self.held: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.held.append((record.levelno, record.getMessage()))


def _answer(request: dict[str, Any], objects: dict[int, Any]) -> Any:
    for key in request["dropped"]:
        objects.pop(key, None)
    if "method" in request:
        return getattr(objects[request["object"]], request["method"])(**request["arguments"])
    module, _, name = request["function"].partition(":")
    result = getattr(importlib.import_module(module), name)(**request["arguments"])
    if "object" not in request:
        return result
    objects[request["object"]] = result
    return None


def _release_memory() -> None:
    """Hand what is free back to the system, since other workers' turns have come."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)


def main() -> None:
    """Answer requests until the socket closes.

    The arguments are the socket's descriptor, the module to import first, and its package's file.
    """
    descriptor, module, package_file = sys.argv[1:]
    faulthandler.enable()
    for number in (signal.SIGINT, signal.SIGXFSZ):  # so that the harness sees what happened
        signal.signal(number, signal.SIG_DFL)
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    _import_alone("parity", here.parent / "__init__.py")
    from parity.environments import wire
    from parity.environments.process import die_with_parent
    from parity.errors import ParityError, RefusalError, UnsupportedError

    die_with_parent()  # in case the group's guard is killed too
    connection = socket.socket(fileno=int(descriptor))
    connection.setblocking(True)
    connection.set_inheritable(False)  # a child that held it open would hide this process's death
    os.register_at_fork(after_in_child=connection.close)
    objects: dict[int, Any] = {}
    logger, records = logging.getLogger("parity"), _Records()
    logger.addHandler(records)
    logger.propagate = False
    while True:
        try:
            request = wire.receive(connection)
        except (EOFError, ConnectionError):
            return
        logger.setLevel(request["log_level"])
        try:
            _import_alone(module.partition(".")[0], package_file)
            importlib.import_module(module)
            reply = {"result": _answer(request, objects)}
        except UnsupportedError as error:
            reply = {"unsupported": str(error)}
        except ParityError as error:
            reply = {"refusal" if isinstance(error, RefusalError) else "error": str(error)}
        except (Exception, SystemExit) as error:
            with contextlib.suppress(OSError):  # the log's disk may be full
                traceback.print_exc(limit=-3)
            reply = {"error": f"{type(error).__name__}: {error}"}
        wire.send(connection, reply | {"log": records.held})
        records.held.clear()
        del request, reply
        if not select.select([connection], [], [], _IDLE_SECONDS)[0]:
            _release_memory()


if __name__ == "__main__":
    main()
