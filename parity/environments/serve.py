"""A worker's main loop. It is run as a script, by whichever Python the environment has."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import importlib.util
import os
import select
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

_IDLE_SECONDS = 1.0


def _import_parity() -> None:
    """Load this package alone: its parent folder may hold the harness's own NumPy."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("parity", here.parent / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["parity"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["parity"])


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
    """Answer requests on the socket whose descriptor is the first argument, until it closes."""
    faulthandler.enable()
    for number in (signal.SIGINT, signal.SIGXFSZ):  # so that the harness sees what happened
        signal.signal(number, signal.SIG_DFL)
    _import_parity()
    from parity.environments import wire
    from parity.environments.tether import die_with_parent
    from parity.errors import ParityError, RefusalError, UnsupportedError

    die_with_parent()  # in case the group's guard is killed too
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.setblocking(True)
    connection.set_inheritable(False)  # a child that held it open would hide this process's death
    os.register_at_fork(after_in_child=connection.close)
    objects: dict[int, Any] = {}
    while True:
        try:
            request = wire.receive(connection)
        except (EOFError, ConnectionError):
            return
        try:
            reply = {"result": _answer(request, objects)}
        except UnsupportedError as error:
            reply = {"unsupported": str(error)}
        except ParityError as error:
            reply = {"refusal" if isinstance(error, RefusalError) else "error": str(error)}
        except (Exception, SystemExit) as error:
            with contextlib.suppress(OSError):  # the log's disk may be full
                traceback.print_exc(limit=-3)
            reply = {"error": f"{type(error).__name__}: {error}"}
        wire.send(connection, reply)
        del request, reply
        if not select.select([connection], [], [], _IDLE_SECONDS)[0]:
            _release_memory()


if __name__ == "__main__":
    main()
