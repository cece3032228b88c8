"""Runs in a worker: whichever TensorRT the environment has, and its log."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import logging
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from parity.errors import ParityError

RTX = importlib.util.find_spec("tensorrt_rtx") is not None
trt: Any = importlib.import_module("tensorrt_rtx" if RTX else "tensorrt")

_LOG = logging.getLogger(__name__)


class _Logger(trt.ILogger):  # type: ignore[misc]
    """Keeps the errors, prints warnings too so that they outlive a crash, and logs the rest."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []
        self.listeners: list[Callable[[str], None]] = []

    def log(self, severity: Any, message: str) -> None:
        for listener in self.listeners:
            listener(message)
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)
        line = f"[TensorRT {severity.name.lower()}] {message}"
        if int(severity) <= int(trt.ILogger.Severity.WARNING):
            print(line, file=sys.stderr)
        else:
            _LOG.log(logging.INFO if severity.name == "INFO" else logging.DEBUG, line)


LOGGER = _Logger()


@cache
def builder() -> Any:
    """The process's builder. Creating one takes seconds in some releases."""
    _load_own()
    return trt.Builder(LOGGER)


@cache
def _load_own() -> None:
    if hasattr(trt, "init_libnvinfer_plugins"):
        trt.init_libnvinfer_plugins(LOGGER, "")


@cache
def _load(path: str) -> None:
    try:
        library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)  # most register themselves as they load
    except OSError as error:
        raise ParityError(f"cannot load the plugin library: {error}") from None
    if hasattr(library, "getCreators") or hasattr(library, "getPluginCreators"):
        require(trt.get_plugin_registry().load_library(path), f"TensorRT refuses {path}")


def load_plugins(paths: list[str]) -> None:
    """Register TensorRT's plugins and those of these libraries, for the life of this process."""
    _load_own()
    for path in paths:
        _load(path)


def require(result: Any, failure: str) -> Any:
    """Return ``result``, unless it is the None or False by which TensorRT reports failure."""
    if result is None or result is False:
        cause = f": {LOGGER.errors[0].strip()}" if LOGGER.errors else ""
        raise ParityError(failure + cause)
    return result
