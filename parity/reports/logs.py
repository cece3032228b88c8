"""What ``-v`` shows. Once: each step, and what the workers said. Twice: every call, too."""

from __future__ import annotations

import logging

from parity.reports.text import inert

LOGGER = logging.getLogger("parity")


def level_of(verbosity: int) -> int:
    """The logging level for so many ``-v``."""
    return (logging.WARNING, logging.INFO, logging.DEBUG)[min(max(verbosity, 0), 2)]


def log_to_terminal(level: int) -> None:
    """Write parity's log to standard error, from this level on."""
    if logging.NOTSET < level < logging.WARNING:
        handler = logging.StreamHandler()
        handler.setFormatter(_Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
        LOGGER.handlers[:] = [handler]
        LOGGER.setLevel(level)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return inert(super().format(record))
