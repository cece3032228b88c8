"""This process as a worker, for a model that lives in it."""

from __future__ import annotations

import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

from parity.environments.inventory import inventory
from parity.environments.pool import Environment
from parity.environments.worker import Worker, WorkerError
from parity.errors import RefusalError, UnsupportedError


class _Local(Worker):
    """It has no time limit, and does not outlive a crash."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._objects: dict[int, Any] = {}

    def _start(self) -> None:
        """It is running."""

    def _request(self, request: dict[str, Any]) -> Any:
        try:
            if "method" in request:
                function = getattr(self._objects[request["object"]], request["method"])
                return function(**request["arguments"])
            result = pkgutil.resolve_name(request["function"])(**request["arguments"])
        except UnsupportedError:
            raise
        except RefusalError as error:
            raise WorkerError(str(error)) from None
        except Exception as error:
            raise WorkerError(f"{type(error).__name__}: {error}") from None
        if "object" in request:
            self._objects[request["object"]] = result
        return result


def this_process(name: str, module: str) -> Environment:
    """The environment in which ``module`` is imported here."""
    return Environment(_Local(name, Path(sys.executable), os.environ, 0, module), inventory(module))
